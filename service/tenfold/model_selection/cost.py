"""What a whole sweep should cost, before any of it runs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tenfold.model_selection.outcome import Member, Winner
from tenfold.model_selection.sweep import ModelSpec, Sweep
from tenfold.model_selection.task_factory import TOP_FEATURES, TaskFactory
from tenfold.model_selection.tuners.choice import tuner_for
from tenfold_workers.tasks.specs import Task

_BLOCK_SECONDS, _LARGEST_BLOCK = 1.0, 100
"""Of a task that several permutations share."""


@dataclass(frozen=True)
class CostEstimate:
    tasks: int
    fits: int
    """How many a loop over every candidate and split would make."""
    shared_fits: int
    """How many the tasks make: one each, or one for each permutation of a block."""
    seconds: float
    """On one core."""
    task_memory: int


class _Batch(NamedTuple):
    """Some tasks that cost alike."""

    tasks: int
    seconds: float
    memory: int


def estimate_cost(sweep: Sweep) -> CostEstimate:
    each = [estimate_model_cost(sweep, spec) for spec in sweep.with_baseline]
    tasks, fits = sum(one.tasks for one in each), sum(one.fits for one in each[:-1])
    seconds = sum(one.seconds for one in each)
    # A point of a learning curve is at most another sweep, at a cost that follows its rows.
    curve = sweep.plan.learning_curve
    fractions = {1, *(curve.fractions if curve else ())}
    count = sweep.plan.permutations.count if sweep.plan.permutations else 0
    blocks, permutation = math.ceil(count / block_size(sweep)), _permutation_seconds(sweep)
    return CostEstimate(
        tasks=(len(fractions) + blocks) * tasks,
        fits=(len(fractions) + count) * fits,
        shared_fits=(len(fractions) + count) * tasks,
        seconds=float(sum(fractions) * seconds + count * permutation),
        task_memory=max(one.task_memory for one in each),
    )


def block_size(sweep: Sweep) -> int:
    """How many permutations share their tasks."""
    if not (sweep.plan.permutations and sweep.permutes_in_blocks):
        return 1
    longest = max(seconds for _, seconds in _permuted_fits(sweep))
    return int(np.clip(_BLOCK_SECONDS / longest, 1, _LARGEST_BLOCK))


def _permutation_seconds(sweep: Sweep) -> float:
    if not sweep.plan.permutations:
        return 0.0
    if sweep.permutes_in_blocks:
        return sum(count * seconds for count, seconds in _permuted_fits(sweep))
    plain = sweep.for_scores_only()
    return sum(estimate_model_cost(plain, spec).seconds for spec in sweep.models)


def _permuted_fits(sweep: Sweep) -> Iterator[tuple[int, float]]:
    """For one permutation of a block: numbers of fits, and the seconds that each takes."""
    inner, outer = sweep.inner_sizes, sweep.design.outer
    for spec in sweep.models:
        factory = TaskFactory(sweep, spec)
        seconds = factory.costs.another_permutation
        for group in spec.fit_groups if factory.needs_search else ():
            sizes = round(inner.train_rows), round(inner.test_rows)
            yield inner.fits, seconds(factory.shared_fit(group), *sizes)
        sizes = outer[0].train.size, outer[0].test.size
        yield len(outer), seconds(factory.shared_fit([spec.typical]), *sizes)


def estimate_model_cost(sweep: Sweep, spec: ModelSpec) -> CostEstimate:
    factory = TaskFactory(sweep, spec)
    inner = sweep.inner_sizes
    outer = sweep.design.outer

    typical = Winner(spec.typical)
    if spec.learner.blends:
        others = [other for other in sweep.models if not other.learner.blends]
        typical = Winner(0, members=tuple(Member(each, Winner(each.typical), 1) for each in others))

    def inner_fits(candidates: list[int], share: float = 1.0) -> _Batch:
        sizes = round(inner.train_rows), round(inner.test_rows)
        cost = factory.costs.estimate(factory.shared_fit(candidates), *sizes)
        return _Batch(math.ceil(share * inner.fits), *cost)

    def like(task: Task[Any], count: int) -> _Batch:
        return _Batch(count, task.seconds, task.memory)

    batches = []
    splits = 0
    if factory.needs_search and sweep.tunes_out_of_bag(spec):
        [split] = factory.tuning_splits(0)
        searches = len(sweep.design.searches())
        batches = [like(split.task_for(group), searches) for group in spec.fit_groups]
        splits = len(outer) + 1
    elif factory.needs_search:
        share = tuner_for(sweep, 0).share_tried(len(spec.fit_groups))
        batches = [inner_fits(group, share) for group in spec.fit_groups]
        splits = inner.splits

    batches += [
        like(factory.outer_fit(0, typical), len(outer)),
        like(factory.final_fit(typical), 1),
    ]
    if factory.needs_out_of_fold and not factory.keeps_outputs:
        batches.append(inner_fits([spec.typical]))
    if factory.inspects_top_features:
        some = [(feature,) for feature in list(factory.single_features.values())[:TOP_FEATURES]]
        batches.append(like(factory.explanation_fit(0, typical, factory.grids(some)), len(outer)))
    tasks = sum(batch.tasks for batch in batches)
    return CostEstimate(
        tasks=tasks,
        fits=splits * len(spec.feasible) + len(outer) + 1,
        shared_fits=tasks,
        seconds=sum(batch.tasks * batch.seconds for batch in batches),
        task_memory=max(batch.memory for batch in batches),
    )
