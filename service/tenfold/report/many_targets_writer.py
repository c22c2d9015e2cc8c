"""From the outcomes of many targets, as they come, to one report."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from tenfold.errors import TenfoldError
from tenfold.model_selection.experiment import Experiment, by_text, failure_warnings
from tenfold.model_selection.outcome import Outcome
from tenfold.model_selection.sweep import Sweep
from tenfold.report.folder import publish
from tenfold.report.manifest import (
    AUTO,
    FORMAT_VERSION,
    Manifest,
    TargetEntry,
    TaskCounts,
    entry_of,
)
from tenfold.report.tables.columns import Part
from tenfold.report.writer import (
    Parts,
    as_json,
    describe,
    finish_tables,
    saved_models,
    with_features,
)
from tenfold.storage.database import disk_errors
from tenfold.tables.targets import first_failure


class ManyTargetsWriter:
    """The saved models wait in a temporary folder, as all of them may not fit in memory."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._parts: dict[str, Parts] = {}
        self._manifests: dict[str, Manifest] = {}
        self._failures = dict(experiment.targets.failures)
        self._scratch = TemporaryDirectory(prefix="tenfold-models-")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def add(self, outcome: Outcome) -> Part:
        """Gives its row of the table `targets`."""
        name = outcome.sweep.data.layout.target
        self._parts[name], self._manifests[name] = describe(outcome, f"{outcome.sweep.target}-")
        with disk_errors(Path(self._scratch.name)):
            for file, saved in saved_models(outcome, self._manifests[name]):
                self._waiting(file).write_bytes(saved)
        return self._parts[name]["targets"][0]

    def add_failure(self, sweep: Sweep, cause: str) -> None:
        self._failures[sweep.data.layout.target] = cause

    def publish(self, out: str) -> None:
        """In the plan's order, whichever finished first. Raises TenfoldError if all failed."""
        targets = self._experiment.targets
        failures = {name: self._failures[name] for name in targets.names if name in self._failures}
        manifests = {name: self._manifests[name] for name in targets.names if name not in failures}
        if not manifests:
            raise TenfoldError(f"No target could be fitted. {first_failure(failures)}")
        parts: Parts = {}
        for name in targets.names:
            failed = {"targets": [{"target": name, "failure": failures.get(name)}]}
            for table, more in self._parts.pop(name, failed).items():
                parts.setdefault(table, []).extend(more)
        largest = max(manifests, key=lambda name: manifests[name]["data"]["rows"])
        manifest = self._manifest(manifests, failures, largest)
        finish_tables(parts, targets.values[largest], manifest)
        files = [model["file"] for own in manifests.values() for model in own["models"]]
        manifest["files"] = [name for name in manifest["files"] if "/" not in name] + files
        models = ((file, self._waiting(file).read_bytes()) for file in files)
        publish(out, parts, targets.values[largest].data.labels, manifest, models)

    def _waiting(self, file: str) -> Path:
        return Path(self._scratch.name, Path(file).name)

    def _manifest(
        self, manifests: dict[str, Manifest], failures: dict[str, str], largest: str
    ) -> Manifest:
        """What the targets share, as the one with the most rows has it."""
        experiment = self._experiment
        manifest = with_features(manifests[largest], experiment.targets.values[largest].data)
        total = sum(own["tasks"]["total"] for own in manifests.values())
        reused = sum(own["tasks"]["reused"] for own in manifests.values())
        warnings = by_text({name: own["warnings"] for name, own in manifests.items()})
        plan = as_json(experiment.plan.model_dump(exclude_unset=True, exclude_none=True))
        plan["data"]["task"] = manifest["layout"]["task"]
        return {
            **manifest,
            "format_version": FORMAT_VERSION,
            "run_id": experiment.run_id,
            "chosen_model": AUTO,
            "doubts": by_text({name: own["doubts"] for name, own in manifests.items()}),
            "warnings": failure_warnings(failures) + warnings,
            "notes": experiment.notes,
            "advice": [],
            "tasks": TaskCounts(total=total, computed=total - reused, reused=reused),
            "classes": [],
            "positive": None,
            "models": [],
            "plan": plan,
            "layout": manifest["layout"] | {"target": ""},
            "targets": [
                TargetEntry(name=name, failure=failures[name])
                if name in failures
                else entry_of(manifests[name])
                for name in experiment.targets.names
            ],
        }
