"""An experiment: all that a job runs, which is a sweep for each of its plan's targets."""

from dataclasses import dataclass, replace
from functools import cached_property

from tenfold.model_selection.cost import CostEstimate, estimate_cost
from tenfold.model_selection.sweep import Sweep
from tenfold.plan.schema import Plan
from tenfold.tables.targets import ByTarget
from tenfold.text import counted, named
from tenfold_workers.hashing import digest

_MOST_FAILURES = 5


@dataclass(frozen=True, eq=False)
class Experiment:
    plan: Plan
    """As it was given, with the groups and time that were detected."""
    targets: ByTarget[Sweep]

    @classmethod
    def of(cls, plan: Plan, targets: ByTarget[Sweep]) -> Experiment:
        numbered = enumerate(targets.values.items())
        sweeps = {name: replace(sweep, target=position) for position, (name, sweep) in numbered}
        return cls(plan, replace(targets, values=sweeps))

    @property
    def many(self) -> bool:
        return self.targets.many

    @property
    def sweeps(self) -> list[Sweep]:
        return list(self.targets.values.values())

    @cached_property
    def cost(self) -> CostEstimate:
        each = [estimate_cost(sweep) for sweep in self.sweeps]
        return CostEstimate(
            tasks=sum(own.tasks for own in each),
            fits=sum(own.fits for own in each),
            shared_fits=sum(own.shared_fits for own in each),
            seconds=sum(own.seconds for own in each),
            task_memory=max(own.task_memory for own in each),
        )

    @property
    def run_id(self) -> str:
        each = [sweep.run_id for sweep in self.sweeps]
        return digest(*each)[:16] if self.many else each[0]

    @property
    def data_digests(self) -> list[str]:
        """By which earlier results are found. Many targets go by their features, so that one can be
        added or left out.
        """
        datasets = [sweep.data.dataset for sweep in self.sweeps]
        return [own.x_digest if self.many else own.digest for own in datasets]

    @property
    def resolved_plan(self) -> Plan:
        """With its defaults written out. Of several targets', one that suits them all."""
        plainest = min(self.sweeps, key=lambda own: any(m.transforms_target for m in own.models))
        data = plainest.plan.data.model_copy(update={"target": self.plan.data.target})
        return plainest.plan.model_copy(update={"data": data})

    @property
    def notes(self) -> list[str]:
        """Of several targets, those that hold for them all."""
        first, *others = self.sweeps
        common = set(first.notes).intersection(*(sweep.notes for sweep in others))
        return [note for note in first.notes if note in common]

    @property
    def doubts(self) -> list[str]:
        return by_text({name: own.doubts for name, own in self.targets.values.items()})

    @property
    def warnings(self) -> list[str]:
        own = by_text({name: own.warnings for name, own in self.targets.values.items()})
        return failure_warnings(self.targets.failures) + own


def by_text(messages: dict[str, list[str]]) -> list[str]:
    """From each target's messages: each one once, with its targets unless it is about all."""
    about: dict[str, list[str]] = {}
    for name, texts in messages.items():
        for text in texts:
            about.setdefault(text, []).append(name)
    return [
        text if len(names) >= len(messages) else f"For {named(names)}: {text}"
        for text, names in about.items()
    ]


def failure_warnings(failures: dict[str, str]) -> list[str]:
    warnings = [f"{named([name])} is left out. {cause}" for name, cause in failures.items()]
    if (more := len(warnings) - _MOST_FAILURES) > 0:
        rest = f"The same goes for {counted(more, 'more target')}: see targets.parquet."
        return [*warnings[:_MOST_FAILURES], rest]
    return warnings
