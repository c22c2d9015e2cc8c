"""What a task should cost: the learner's own estimate, and the work around it."""

from collections import defaultdict
from dataclasses import replace

from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold_workers.base import Cost, Params
from tenfold_workers.tasks.permuted_fit import fits_once
from tenfold_workers.training import SharedFit

_TASK_SECONDS = 1e-3
_CELL_SECONDS = 3e-9
"""To gather or preprocess one value."""
_SWAPPED_OUTPUT_SECONDS = 1e-8
_RELABELLED_OUTPUT_SECONDS = 2e-8
_IMPUTING_SECONDS, _INCOMPLETE_SHARE = 2e-10, 0.3
"""To compare one value with a donor's, and the share of rows that are taken to need it."""
_TASK_BYTES = 2**27
_OUTPUT_BYTES = 48
_RECODED_CELL_BYTES = 16


class TaskCosts:
    def __init__(self, sweep: Sweep, spec: ModelSpec) -> None:
        self._spec = spec
        self._dataset = sweep.data.dataset
        self._shapes = spec.shape_by_prep
        self._known: dict[tuple[SharedFit, int], Cost] = {}
        self._sharing = 1
        """How many training sets are made of the same folds."""
        if sweep.design.inner_plan is None and not spec.max_train_rows:
            self._sharing = len(sweep.design.outer) + sweep.inner_sizes.fits

    def estimate(
        self, shared_fit: SharedFit, train: int, test: int, swaps: int = 0
    ) -> tuple[float, int]:
        """Seconds and bytes."""
        cost = self.of(shared_fit, train)
        seconds = cost.fit_seconds + test * cost.row_seconds + swaps * cost.swap_seconds
        memory = cost.memory + _OUTPUT_BYTES * test * self._dataset.target.outputs
        return _TASK_SECONDS + seconds, round(_TASK_BYTES + memory)

    def another_permutation(self, shared_fit: SharedFit, train: int, test: int) -> float:
        """Seconds, in a task that has several."""
        if not fits_once(shared_fit, self._dataset, test):
            return self.estimate(shared_fit, train, test)[0]
        outputs = test * len(shared_fit.candidates) * self._dataset.target.outputs
        return _TASK_SECONDS / 5 + _RELABELLED_OUTPUT_SECONDS * outputs

    def builds_on_folds(self, shared_fit: SharedFit, train: int) -> bool:
        """Whether most of the fit is work on single folds, which other fits have done."""
        return self.of(shared_fit, train).shared_seconds > 0

    def of(self, shared_fit: SharedFit, train: int) -> Cost:
        if (shared_fit, train) not in self._known:
            self._known[shared_fit, train] = self._cost(shared_fit, train)
        return self._known[shared_fit, train]

    def _cost(self, shared_fit: SharedFit, train: int) -> Cost:
        dataset = self._dataset
        learner = self._spec.learner
        rows = self._spec.rows_used(train)
        prep = shared_fit.candidates[0].prep
        by_width: dict[int, list[Params]] = defaultdict(list)
        for positions in shared_fit.by_top.values():
            same = [shared_fit.candidates[position] for position in positions]
            by_width[self._shapes[same[0].prep].columns] += [own.params for own in same]
        costs = [
            learner.cost(params, replace(self._shapes[prep], rows=rows, columns=width))
            for width, params in by_width.items()
        ]
        features = len(dataset.names)
        widest = max(by_width)
        incomplete = bool(dataset.has_missing.any())
        recoded = not learner.native and (incomplete or bool(dataset.levels.any()))
        ranked_cells = rows * features if prep.top else 0
        recoded_cells = rows * widest if recoded else 0
        imputing = 0.0
        if incomplete and prep.impute == "knn":
            imputing = _INCOMPLETE_SHARE * rows * widest * _IMPUTING_SECONDS
        preparing = 3 * (ranked_cells + recoded_cells) * _CELL_SECONDS + rows * imputing
        saved = 0.0 if recoded or prep.top else costs[0].shared_seconds * (1 - 1 / self._sharing)
        per_row = features * _CELL_SECONDS + imputing
        per_swap = imputing + _SWAPPED_OUTPUT_SECONDS * dataset.target.outputs
        return Cost(
            fit_seconds=sum(cost.fit_seconds for cost in costs) - saved + preparing,
            row_seconds=sum(cost.row_seconds + per_row for cost in costs),
            swap_seconds=sum(cost.swap_seconds for cost in costs) + per_swap,
            memory=max(cost.memory for cost in costs) + _RECODED_CELL_BYTES * recoded_cells,
            shared_seconds=saved,
        )
