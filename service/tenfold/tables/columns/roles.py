"""What the plan says each column is for, and the record of what became of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan
from tenfold.tables.columns import identifiers
from tenfold.tables.columns.features import UNUSABLE, Features
from tenfold.tables.layout import Feature, Role
from tenfold.tables.parsing.notation import HOURS, MINUTES
from tenfold.tables.readers.limits import MAX_TARGETS
from tenfold.tables.readers.source import Source
from tenfold.text import counted, in_plan, named, quoted

NAMED_IN_DROP, NOT_IN_FEATURES = "named in drop", "not named in features"


@dataclass(frozen=True)
class Assignment:
    """Columns by their position in the table."""

    targets: list[int]
    special: dict[str, int]
    """The id, groups, time, weights and frequency, where there are any."""
    splits: dict[str, int]
    candidates: list[int]
    """The columns that may become features."""
    categorical: set[str]
    forced: set[str]
    """Features that the plan asks for by name."""
    dropped: set[int]


def assign(
    plan: DataPlan, split_columns: Sequence[str], source: Source, id: str | None
) -> Assignment:
    matches = (source.matching(name, "data.target") for name in plan.targets)
    targets = dict.fromkeys(position for found in matches for position in found)
    if len(targets) > MAX_TARGETS:
        raise InputError(
            f"data.target names {len(targets):,} columns; the limit is {MAX_TARGETS:,}."
        )
    keys = {
        "id": id,
        "groups": plan.groups_column,
        "time": plan.time or None,
        "weights": plan.weights,
        "frequency": plan.frequency or None,
    }
    special = {
        key: source.find(name, f"data.{key}") for key, name in keys.items() if name is not None
    }
    if special.get("frequency", -1) == special.get("weights"):
        raise InputError("data.frequency and data.weights name the same column: remove weights.")
    splits = {name: source.find(name, "The split's column") for name in split_columns}
    uses = [*special.items(), *(("split column", position) for position in splits.values())]
    for key, position in uses:
        if position in targets:
            name = quoted(source.names[position])
            raise InputError(f"{name} cannot be both the target and the {key}.")
    features, dropped, included, categorical = (
        [source.find(name, f"data.{key}") for name in getattr(plan, key) or ()]
        for key in ("features", "drop", "include", "categorical")
    )
    reserved = {position: key for key, position in reversed(uses)} | dict.fromkeys(
        targets, "target"
    )
    for position in (*features, *included):
        if position in reserved:
            raise InputError(
                f"{quoted(source.names[position])} is the {reserved[position]}, so it cannot be a"
                " feature: remove it from data.features and data.include."
            )
    if both := set(dropped) & {*features, *included}:
        raise InputError(f"{quoted(source.names[min(both)])} is both a feature and in data.drop.")
    wanted = (
        range(len(source.names)) if plan.features is None else dict.fromkeys(features + included)
    )
    unwanted = {*reserved, *dropped}
    if len(targets) > 1:  # so that drop can take columns out of a pattern
        targets = {position: None for position in targets if position not in dropped} or targets
    return Assignment(
        list(targets),
        special,
        splits,
        [position for position in wanted if position not in unwanted],
        {source.names[j] for j in categorical},
        {source.names[j] for j in (*features, *included, *categorical)},
        set(dropped),
    )


def _why(feature: Feature, assignment: Assignment) -> str:
    if feature.kind == "category":
        origin = "named in categorical" if feature.name in assignment.categorical else "labels"
        return f"{origin}, {counted(len(feature.levels), 'level')}"
    if feature.kind == "date":
        order = f" (date_order = {in_plan(feature.date_order)})" if feature.date_order else ""
        return f"dates{order}, as days since 1970"
    if feature.unit in (HOURS, MINUTES):
        return f"times ({feature.unit}), as seconds"
    what = f"numbers in {feature.unit}" if feature.unit else "numbers"
    return f"{what} with a decimal comma" if feature.decimal == "," else what


def roles(source: Source, assignment: Assignment, features: Features) -> list[Role]:
    decided = {f.name: (f.kind, _why(f, assignment)) for f in features.kept} | {
        name: ("left out", reason) for name, reason in features.left_out.items()
    }
    planned = dict.fromkeys(assignment.dropped, ("left out", NAMED_IN_DROP))
    planned |= dict.fromkeys(assignment.splits.values(), ("split", "named in the plan"))
    planned |= dict.fromkeys(assignment.targets, ("target", "named in the plan"))
    planned |= {j: (key, "named in the plan") for key, j in reversed(assignment.special.items())}
    return [
        Role(name, *(planned.get(j) or decided.get(name, ("left out", NOT_IN_FEATURES))))
        for j, name in enumerate(source.names)
    ]


def feature_notes(features: Features) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in features.left_out.items():
        by_reason[reason].append(name)
    notes = []
    for reason, names in by_reason.items():
        note = f"Left out as {reason}: {named(names)}."
        if reason not in (identifiers.EMPTY, identifiers.ONE_LABEL, UNUSABLE):
            note += f" To use {'one' if names[1:] else 'it'}, add include = {in_plan(names[:1])}"
            note += " or list it in features."
        notes.append(note)
    if names := [feature.name for feature in features.kept if feature.kind == "date"]:
        notes.append(
            f"Dates are used as numbers of days: {named(names)}. To test on the future, add"
            f" time = {in_plan(names[0])}."
        )
    if features.merged:
        notes.append(
            f"Labels that differ only by case or a dot are joined in {named(features.merged)};"
            ' letter_case = "keep" tells them apart.'
        )
    return notes + features.notes[:5]


def marker_warnings(features: Features, assignment: Assignment) -> list[str]:
    warnings = []
    markers = [name for name, reason in features.left_out.items() if reason == identifiers.MARKER]
    if markers and not assignment.splits:
        warnings.append(
            f"{quoted(markers[0])} looks like a train/test marker, and is not used. To split by it,"
            f' add method = "column" and column = {in_plan(markers[0])} under [outer]; to ignore'
            " it, name it in drop."
        )
    return warnings
