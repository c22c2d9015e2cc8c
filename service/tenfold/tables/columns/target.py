"""The target: numbers to predict, or classes."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tenfold.errors import InputError
from tenfold.plan.data import DataPlan, Label
from tenfold.tables import cells
from tenfold.tables.layout import Feature, Spelling
from tenfold.tables.parsing import notation, numbers
from tenfold.tables.parsing.conversion import convert, read_numbers
from tenfold.tables.parsing.levels import Levels, case_is_noise
from tenfold.tables.parsing.sentinels import refuse_sentinels
from tenfold.tables.readers.limits import MAX_CLASSES
from tenfold.text import in_plan, listing, named, quoted
from tenfold_workers.arrays import Floats, Ints
from tenfold_workers.text import did_you_mean

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CODE = re.compile(r"0[0-9]+")
_POSITIVE = {"1", "1.0", "+1", "yes", "y", "true", "t", "positive", "pos", "case", "present"}
_NEGATIVE = {
    "no",
    "n",
    "false",
    "negative",
    "neg",
    "control",
    "absent",
    "normal",
    "healthy",
    "benign",
}
_NEGATIONS = {"no", "non", "not", "never", "without", "free", "negative", "neg", "absent", "-"}
_NEGATING_PREFIXES = ("non", "not", "no", "un", "in", "im", "ir", "dis")
_LABEL_PART = re.compile(r"[^\W_]+|-$")
_PLACEHOLDER = re.compile(r"[-\u2013\u2014._?*/]+|\.[a-z]")


@dataclass(frozen=True, eq=False)
class ParsedTarget:
    y: Floats
    labels: pa.Array | None = None
    classes: tuple[str, ...] = ()
    positive: int = 1
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def typed_labels(
    levels: Levels, column: cells.Column, untyped: bool, is_exact: bool = False
) -> tuple[pa.Array, Ints]:
    """The distinct values in order, in the table's type, and each row's position among them.

    `untyped` text becomes numbers where they would be written the same way again. With
    `is_exact`, the strings "-0" and "0" stay distinct.
    """
    column = cells.with_one_zero(cells.decoded(column))
    levels = (
        levels if is_exact and cells.is_text(column.type) else levels.with_one_zero()
    ).sorted()
    if not cells.is_text(column.type):
        _, rows = np.unique(levels.codes, return_index=True)
        values = column.take(cells.from_numpy(rows)).combine_chunks()
        if not cells.is_number(column.type):
            return values, levels.codes
        order = np.argsort(cells.to_floats(values), kind="stable")
        return values.take(cells.from_numpy(order)), np.argsort(order)[levels.codes]
    if untyped and all(map(_INTEGER.fullmatch, levels.values)):
        return cells.from_numpy(np.array(list(map(int, levels.values)))), levels.codes
    floats = [numbers.parse_number(value, ".") for value in levels.values]
    if (
        untyped
        and np.isfinite(floats).all()
        and all(
            value in (repr(number), repr(number).removesuffix(".0"))
            for value, number in zip(levels.values, floats, strict=True)
        )
    ):
        distinct, places = np.unique(floats, return_inverse=True)
        return cells.from_numpy(distinct), places[levels.codes]
    return cells.from_strings(levels.values), levels.codes


def class_names(labels: pa.Array) -> tuple[str, ...]:
    return tuple(map(_text, labels.to_pylist()))


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def read_target(
    name: str, column: cells.Column, rows: Ints, spelling: Spelling, plan: DataPlan, untyped: bool
) -> ParsedTarget:
    """`column` has no missing values."""
    y = None
    notes: list[str] = []
    if plan.task == "regression":
        y = read_numbers(name, column, rows, spelling, notes)
        refuse_target_sentinels(name, y, rows, spelling)
    elif plan.task is None and plan.positive is None:
        y = read_quantities(name, column, rows, spelling, notes)
    if y is None:
        return _classes(name, column, rows, spelling, plan, untyped)
    if plan.positive is not None:
        raise InputError('data.positive is for classes: remove it, or set task = "classification".')
    if np.isnan(y).any():
        row = rows[np.argmax(np.isnan(y))] + 1
        raise InputError(f"The target {quoted(name)} has no number in data row {row:,}.")
    if y.min() == y.max():
        raise InputError(f"The target {quoted(name)} is {y[0]:g} in every row: nothing to predict.")
    if np.abs(y).max() > 1e100:
        raise InputError(
            f"The target {quoted(name)} has values past the limit of 1e100: rescale it."
        )
    could_be_codes = not plan.task and np.ptp(y) < MAX_CLASSES and (y[:100] % 1 == 0).all()
    inferred = '; task = "classification" changes that' if could_be_codes else ""
    notes.append(f"Regression: {quoted(name)} runs from {y.min():g} to {y.max():g}{inferred}.")
    return ParsedTarget(y, notes=notes)


def refuse_target_sentinels(name: str, y: Floats, rows: Ints, spelling: Spelling) -> None:
    refuse_sentinels([name], y[None], np.array([[y.min(), y.max()]]), rows, spelling)


def read_quantities(
    name: str, column: cells.Column, rows: Ints, spelling: Spelling, notes: list[str]
) -> Floats | None:
    """The target's numbers if it is plainly a quantity; None if it plainly holds classes."""
    if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        return None
    if pa.types.is_temporal(column.type):
        raise InputError(f"The target {quoted(name)} holds dates or times: make it a number first.")
    if cells.is_text(column.type):
        head = Levels.of(name, column[:1000], rows, spelling)
        if any(map(_CODE.fullmatch, head.values)) or notation.lists_codes(head):
            return None
        if not numbers.fill_plain([column], np.empty((1, len(column))), spelling)[0]:
            levels = Levels.of(name, column, rows, spelling)
            if len(levels.values) <= 2:
                return None
            converted = convert(levels, Feature(name=name, kind="number"), spelling)
            if converted.failed.any() and converted.levels.mostly(~converted.failed):
                raise converted.stray(', or task = "classification" if it is a class')
            if np.isnan(converted.values).any():
                return None
    y = read_numbers(name, column, rows, spelling, notes)
    refuse_target_sentinels(name, y, rows, spelling)
    if len(np.unique(y[:1000])) > 30:
        return y
    values = np.unique(y)
    if len(values) <= 2:
        return None
    span = float(values[-1]) - float(values[0])
    repeats = 2 * len(values) <= len(y)
    if (values == np.round(values)).all() and (
        span < 10 or (repeats and (len(values) <= 10 or span < 30))
    ):
        listed = listing([f"{value:.0f}" for value in values], 6)
        raise InputError(
            f"The target {quoted(name)} has the whole numbers {listed},"
            ' which could be classes or quantities. Say which: task = "classification" or'
            ' task = "regression" under [data], or --task on the command line.'
        )
    return y


def _classes(
    name: str, column: cells.Column, rows: Ints, spelling: Spelling, plan: DataPlan, untyped: bool
) -> ParsedTarget:
    _check_distinct_count(name, column)
    levels = Levels.of(name, column, rows, spelling)
    notes = []
    if spelling.letter_case != "keep" and (twins := levels.case_twins()):
        if unclear := [same for same in twins if not case_is_noise(same, spelling.letter_case)]:
            raise InputError(
                f"The target {quoted(name)} has {named(unclear[0])}, which differ only by case."
                ' Add letter_case = "ignore" under [data] if they are one class, or "keep" if not.'
            )
        levels = levels.merged(twins)
        notes.append(f'{named(twins[0])} are one class; letter_case = "keep" tells them apart.')
    labels, codes = typed_labels(levels, column, untyped)
    _check_class_count(name, labels, len(rows))
    if len(labels) > 2:
        as_numbers = np.array([numbers.parse_number(label, ".") for label in class_names(labels)])
        refuse_target_sentinels(name, as_numbers[codes], rows, spelling)
        if plan.task is None:
            _refuse_placeholder(levels)
    return _build_class_target(name, labels, codes, plan, notes)


def read_exact_classes(name: str, column: cells.Column, rows: Ints, plan: DataPlan) -> ParsedTarget:
    """Return a target with one class for each distinct value. `column` has no missing values.

    Values that differ by letter case are merged only with `letter_case = "ignore"`.
    """
    _check_distinct_count(name, column)
    levels = Levels.from_exact_values(name, column, rows)
    if plan.letter_case == "ignore":
        levels = levels.merged(levels.case_twins())
    labels, codes = typed_labels(levels, column, untyped=False, is_exact=True)
    _check_class_count(name, labels, len(rows))
    return _build_class_target(name, labels, codes, plan, [])


def _check_distinct_count(name: str, column: cells.Column) -> None:
    """Raise InputError for a column of ids, before each value becomes a Python string."""
    if (count := len(cells.decoded(column).unique())) > 10 * MAX_CLASSES:
        raise _too_many(name, count, len(column))


def _check_class_count(name: str, labels: pa.Array, row_count: int) -> None:
    if len(labels) > MAX_CLASSES or len(labels) > max(20, row_count / 2):
        raise _too_many(name, len(labels), row_count)
    if len(labels) < 2:
        [label] = class_names(labels)
        raise InputError(
            f"The target {quoted(name)} is {quoted(label)} in every row: nothing to predict."
        )


def _build_class_target(
    name: str, labels: pa.Array, codes: Ints, plan: DataPlan, notes: list[str]
) -> ParsedTarget:
    """Select the positive class, and append the class counts to `notes`."""
    classes = class_names(labels)
    counts = np.bincount(codes)
    tally = [f"{quoted(label)} ({count:,})" for label, count in zip(classes, counts, strict=True)]
    notes.append(f"{len(classes)} classes of {quoted(name)}: {listing(tally, 30)}.")
    positive = 1
    if plan.positive is not None:
        positive = _named_class(plan.positive, classes)
    elif len(classes) == 2:
        positive, why = find_likely_positive(classes, counts)
        notes.append(
            f"The positive class is {quoted(classes[positive])}{why};"
            f" positive = {in_plan(classes[1 - positive])} changes that."
        )
    warnings = []
    if once := [label for label, count in zip(classes, counts, strict=True) if count == 1]:
        warnings.append(
            f"Only one row has the class {named(once)}, so no model can learn it and be tested on"
            " it. Correct the label if it is a slip, or merge it with another class."
        )
    return ParsedTarget(codes.astype(float), labels, classes, positive, notes, warnings)


def _refuse_placeholder(levels: Levels) -> None:
    """A dash, or Stata's .a, among classes that are words or numbers."""
    blank = np.array([bool(_PLACEHOLDER.fullmatch(value)) for value in levels.values])
    worded = np.array([any(map(str.isalnum, value)) for value in levels.values]) & ~blank
    if blank.any() and (blank | worded).all() and worded.sum() > 1:
        value, where = levels.first(blank)
        raise InputError(
            f"{where}. Add missing = {in_plan([value])} under [data] if it means missing, or"
            ' task = "classification" if it is a class.'
        )


def _too_many(name: str, count: int, n_rows: int) -> InputError:
    return InputError(
        f"The target {quoted(name)} has {count:,} different values in {n_rows:,} rows, too many for"
        f" classes: the limit is {MAX_CLASSES:,}, with two rows a class on average. If it is a"
        ' quantity, set task = "regression" under [data].'
    )


def find_likely_positive(classes: tuple[str, ...], counts: Ints) -> tuple[int, str]:
    levels = [label.strip().casefold() for label in classes]
    if levels == ["1", "2"] or levels == ["1.0", "2.0"]:
        levels = ["", ""]  # Here 1 is a mere code.
    leaning = [(word in _POSITIVE) - (word in _NEGATIVE) for word in levels]
    if leaning[0] != leaning[1]:
        return int(np.argmax(leaning)), ""
    negated = [_negates(levels[0], levels[1]), _negates(levels[1], levels[0])]
    if negated[0] != negated[1]:
        return negated.index(False), ""
    return int(counts[1] <= counts[0]), "" if counts[0] == counts[1] else ", the rarer"


def _negates(label: str, other: str) -> bool:
    """As non-responder does responder, inactive does active, and ER- does ER+."""
    ours, theirs = _LABEL_PART.findall(label), _LABEL_PART.findall(other)
    prefixed = {prefix + part for prefix in _NEGATING_PREFIXES for part in theirs}
    return not (_NEGATIONS | prefixed).isdisjoint(set(ours) - set(theirs))


def _named_class(positive: Label, classes: tuple[str, ...]) -> int:
    if len(classes) != 2:
        raise InputError(
            f"data.positive is for two classes, but there are {len(classes)}: remove it."
        )
    wanted = _text(positive).strip()
    number = numbers.parse_number(wanted, ".")
    for matches in (
        [label == _text(positive) for label in classes],
        [label.strip() == wanted for label in classes],
        [label.strip().casefold() == wanted.casefold() for label in classes],
        [numbers.parse_number(label.strip(), ".") == number for label in classes],
        [isinstance(positive, bool) and label.casefold() == wanted[0] for label in classes],
    ):
        if sum(matches) == 1:
            return matches.index(True)
    raise InputError(
        f"data.positive is {quoted(wanted)}, but the classes are {named(classes)}."
        + did_you_mean(wanted, classes)
    )
