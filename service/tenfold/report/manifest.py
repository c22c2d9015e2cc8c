"""The manifest: what marks a folder as a report, and lists the files that are the report's."""

import json
from pathlib import PurePosixPath
from typing import Any, NotRequired, TypedDict, cast

from tenfold.errors import InputError

MANIFEST, PAGE, PLAN = "manifest.json", "report.html", "plan.toml"
AUTO = "auto"
FORMAT, FORMAT_VERSION = "tenfold report", 2
ONE_TARGET_VERSION = 1
"""A report of one target needs nothing from version 2, so earlier releases can open it."""


class ModelEntry(TypedDict):
    name: str
    learner: str
    file: str
    digest: str
    description: NotRequired[str]
    keeps_missing: NotRequired[bool]
    """Whether its learner takes missing values as they are."""
    tuned_out_of_bag: NotRequired[bool]
    features: NotRequired[list[str]]
    """Those that it was confined to; empty for all."""


class ClassEntry(TypedDict):
    label: Any
    column: str


class DataEntry(TypedDict):
    name: NotRequired[str | None]
    digest: str
    rows: int
    features: int
    features_with_missing: NotRequired[int]
    copies_together: NotRequired[bool]


class SplitsEntry(TypedDict):
    outer: dict[str, Any]
    inner: dict[str, Any] | None
    """Both as a plan's sections."""
    out_of_bag: bool
    count: int


class TaskCounts(TypedDict):
    total: int
    computed: int
    reused: int


class DevelopmentEntry(TypedDict):
    run_id: str
    data: DataEntry


class TargetEntry(TypedDict):
    name: str
    failure: NotRequired[str]
    own: NotRequired[dict[str, Any]]
    """The keys of a manifest that are this target's own. Its plan lacks [data]."""


class Manifest(TypedDict):
    """Release 0.1.0 wrote only the required keys. `upgrade_manifest` adds the others."""

    format: str
    format_version: int
    run_id: str
    metric: str
    higher_is_better: bool
    chosen_model: str
    doubts: NotRequired[list[str]]
    detected: NotRequired[list[str]]
    warnings: list[str]
    notes: list[str]
    advice: list[str]
    tasks: TaskCounts
    data: DataEntry
    classes: list[ClassEntry]
    positive: Any
    carried: dict[str, str]
    splits: SplitsEntry
    models: list[ModelEntry]
    versions: dict[str, str]
    plan: dict[str, Any]
    """A `Plan`, as JSON."""
    files: list[str]
    roles: list[dict[str, str]]
    layout: dict[str, Any]
    """A `Layout`, as JSON."""
    summary_is_weighted: NotRequired[bool]
    """Whether `feature_summary` uses the plan's row weights, which release 0.2.0 ignored."""
    digests: NotRequired[dict[str, str]]
    development: NotRequired[DevelopmentEntry]
    """Marks an evaluation, which has no models of its own."""
    targets: NotRequired[list[TargetEntry]]
    """Marks a report of many targets. Its models, classes and choices are theirs."""


OWN_KEYS = (
    *("chosen_model", "doubts", "warnings", "notes", "advice", "tasks", "data"),
    *("classes", "positive", "carried", "splits", "models"),
)


def entry_of(manifest: Manifest) -> TargetEntry:
    """For one of many targets, from the manifest that it would have alone."""
    own = {key: value for key, value in manifest.items() if key in OWN_KEYS}
    own["plan"] = {key: value for key, value in manifest["plan"].items() if key != "data"}
    return TargetEntry(name=manifest["layout"]["target"], own=own)


def manifest_of(entry: TargetEntry, whole: Manifest) -> Manifest:
    """The reverse."""
    name, own = {"target": entry["name"]}, entry["own"]
    shared = {key: value for key, value in whole.items() if key != "targets"}
    plan = own["plan"] | {"data": whole["plan"]["data"] | name}
    changes = {"format_version": ONE_TARGET_VERSION, "layout": whole["layout"] | name, "plan": plan}
    return cast(Manifest, shared | own | changes)


def table_name(path: str | None) -> str | None:
    return PurePosixPath(path).name if path else None


def parse_manifest(content: bytes, folder: object) -> Manifest:
    """Checks only the keys that mark a report and list its files."""
    try:
        manifest = json.loads(content)
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} is not a report: its {MANIFEST} is damaged or another tool's.")
    version, files = manifest.get("format_version"), manifest.get("files")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The report in {folder} has format version {version}, and this tenfold reads up to "
            f"{FORMAT_VERSION}. Upgrade tenfold."
        )
    listed = isinstance(files, list) and all(isinstance(name, str) for name in files)
    if version not in (ONE_TARGET_VERSION, FORMAT_VERSION) or not listed:
        raise InputError(f"The {MANIFEST} in {folder} is damaged.")
    return cast(Manifest, manifest)
