"""The one place that decides whether a row out of a tree's bag is new to that tree.

Where it is not, no out-of-bag figure is reported or used: forests are tuned on inner folds, their
importance is taken on held-out rows, and their prediction intervals are conformal.
"""

from tenfold.errors import InputError
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.plan.schema import Plan
from tenfold.splits.design import Design
from tenfold.tables.data import Data


def mark_valid(
    specs: list[ModelSpec], data: Data, design: Design, train_rows: int
) -> tuple[list[ModelSpec], list[str]]:
    """Marks the bagged models whose out-of-bag figures hold, with a note on each of the others."""
    marked, notes = [], []
    for spec in specs:
        if spec.learner.bagged and spec.transforms_target:
            notes.append(f"{spec.name} has no out-of-bag figures, as it transforms the target.")
        elif spec.learner.bagged:
            reason = _why_invalid(spec, data, design, spec.rows_used(train_rows))
            spec = spec if reason else spec.with_out_of_bag
            if reason:
                notes.append(
                    f"{spec.name} has no out-of-bag figures, and uses held-out rows alone: a row "
                    f"out of a tree's bag is not new to it, as {reason}."
                )
        marked.append(spec)
    return marked, notes


def _why_invalid(spec: ModelSpec, data: Data, design: Design, train_rows: int) -> str | None:
    splittings = [plan for plan in (design.outer_plan, design.inner_plan) if plan]
    if data.groups is not None:
        return "other rows of its group are in the bag"
    if data.time is not None:
        return "later rows are in the bag"
    if data.copies is not None or design.outer_plan.method == "bootstrap":
        return "a copy of it can be in the bag"
    if any(plan.follows_table for plan in splittings):
        return "the plan's split keeps related rows together, and a bag does not"
    if any(candidate.prep.top for candidate in spec.candidates):
        return "its target helped to choose the features"
    return spec.learner.out_of_bag_leak(data.dataset, train_rows)


def refuse_contradiction(plan: Plan) -> None:
    """A plan that names related rows cannot also ask to treat them as independent."""
    if plan.inner and plan.inner.method == "oob":
        key = "inner.method"
    elif plan.importance.method == "oob" and plan.importance.repeats:
        key = "importance.method"
    else:
        return
    for name, value, leak in (
        ("groups", plan.data.groups, "others of its group"),
        ("time", plan.data.time, "later rows"),
    ):
        if value:
            raise InputError(
                f'{key} = "oob" needs independent rows, and cannot be used with data.{name}: a row '
                f"out of a tree's bag would be predicted from {leak}. Remove that key."
            )


def check_requests(sweep: Sweep) -> None:
    """That what the plan asks for out of bag can be measured."""
    for_importance = sweep.plan.importance.method == "oob" and bool(sweep.importance_groups)
    if for_importance and not any(spec.learner.bagged for spec in sweep.models):
        raise InputError('importance.method = "oob" needs a forest, and the plan has none.')
    members = [feature for group in sweep.importance_groups.values() for feature in group]
    if for_importance and len(set(members)) < len(members):
        raise InputError('importance.method = "oob" needs groups that share no feature.')
    for spec in sweep.models:
        rows = spec.rows_used(sweep.design.final_rows.size)
        asked = spec.out_of_bag and (for_importance or sweep.tunes_out_of_bag(spec))
        if asked and not all(
            spec.learner.has_out_of_bag_rows(c.params, rows) for c in spec.candidates
        ):
            raise InputError(
                f'{spec.name} leaves no row out of its bags, so "oob" has nothing to measure: '
                "set replace = true, or a sample_fraction below 1."
            )
