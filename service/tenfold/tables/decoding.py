"""Applying the value labels and date formats of SPSS, Stata and SAS files.

Whether a column is read as labels or as codes is decided once, on the training table. The layout
stores the decision, so that it does not depend on which codes occur in new rows.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tenfold.tables.cells import Column
from tenfold.tables.layout import MISSING_MARKERS, Feature, Layout, Spelling, ValueLabels
from tenfold.tables.parsing.dates import looks_like_date
from tenfold.tables.parsing.levels import loose, tidy
from tenfold.tables.parsing.numbers import looks_numeric, sentinels_of
from tenfold.tables.readers.source import Source, map_columns
from tenfold.tables.readers.value_labels import (
    apply_value_labels,
    format_code,
    has_distinct_labels,
    list_codes,
)
from tenfold.text import named


def decode_training_table(
    source: Source, spelling: Spelling, numeric_names: Collection[str]
) -> tuple[Source, dict[str, ValueLabels]]:
    """Return the decoded source, and how each column with value labels was read.

    `numeric_names` are the columns that must hold numbers or dates, such as a regression target.
    """
    value_labels = {}
    partly_labelled = []
    for name, labels in source.value_labels.items():
        codes = _read_codes(source, name)
        decision = _select_value_labels(codes, labels, spelling, name in numeric_names)
        value_labels[name] = decision
        labelled_codes = labels.keys() & set(codes).difference(decision.missing_codes)
        if labelled_codes and not decision.replaces_codes and name not in numeric_names:
            partly_labelled.append(name)
    if partly_labelled:
        note = (
            f"Only some values have labels in {named(partly_labelled)}, so the numbers are used. "
            "List any that stand for a missing value in data.missing."
        )
        source = replace(source, notes=[*source.notes, note])
    return _decode_columns(source, value_labels, source.temporal_decoders), value_labels


def decode_new_rows(
    source: Source,
    layout: Layout,
    target: Feature | None = None,
    numeric_names: Collection[str] = (),
) -> Source:
    """Return `source` with each column decoded as in training, even if it has bare codes.

    `target` describes the target column, if it is read. `numeric_names` is as in training.
    """
    if not (source.value_labels or source.temporal_decoders or layout.value_labels):
        return source
    features = _map_to_source_names(source, {feature.name: feature for feature in layout.columns})
    targets = _map_to_source_names(source, {target.name: target} if target else {})
    numeric_columns = _map_to_source_names(source, dict.fromkeys(numeric_names))
    value_labels = {
        name: _merge_value_labels(trained, source.value_labels.get(name, {}), layout.spelling)
        for name, trained in _map_to_source_names(source, layout.value_labels).items()
    }
    for name in source.value_labels.keys() - value_labels.keys():
        labels, feature = source.value_labels[name], features.get(name) or targets.get(name)
        if feature and feature.kind == "category":
            value_labels[name] = _infer_value_labels(labels, feature.levels, layout.spelling)
        elif name not in features:
            is_numeric = name in numeric_columns or name in targets
            codes = _read_codes(source, name)
            value_labels[name] = _select_value_labels(codes, labels, layout.spelling, is_numeric)
    described_columns = features | targets
    temporal_decoders = {
        name: decode
        for name, decode in source.temporal_decoders.items()
        if name not in described_columns or not _is_plain_number(described_columns[name])
    }
    return _decode_columns(source, value_labels, temporal_decoders)


def _map_to_source_names[Value](source: Source, values: Mapping[str, Value]) -> dict[str, Value]:
    """Return the entries that name a column of `source`, keyed by that column's exact name."""
    entries = ((source.position(name), name, value) for name, value in values.items())
    return {
        source.names[position]: value
        for position, name, value in entries
        if position is not None
        and (source.names[position] == name or source.names[position] not in values)
    }


def _read_codes(source: Source, name: str) -> list[str]:
    return list_codes(source.read([source.find(name, "A value label")])[0])


def _is_plain_number(feature: Feature) -> bool:
    """Return whether the training column held numbers that were neither dates nor times."""
    if feature.kind == "category":
        return all(map(looks_numeric, feature.levels))
    return feature.kind == "number" and feature.unit is None


def _find_missing_codes(labels: Mapping[str, str], spelling: Spelling) -> tuple[str, ...]:
    """Return the codes that `spelling.missing` lists, by their value or by their label."""
    by_label = [
        code for code, label in labels.items() if tidy(label) and tidy(label) in spelling.missing
    ]
    listed_codes = map(format_code, [*spelling.missing, *sentinels_of(spelling)])
    # A labelled text code such as NA or ? is data, although it is a default marker.
    labelled_markers = labels.keys() & set(MISSING_MARKERS)
    by_value = [code for code in listed_codes if code not in labelled_markers]
    return tuple(dict.fromkeys([*by_label, *by_value]))


def _select_value_labels(
    codes: Sequence[str], labels: Mapping[str, str], spelling: Spelling, is_numeric: bool
) -> ValueLabels:
    """Use the labels if each of `codes` that is not missing has one of its own.

    With `is_numeric`, these labels must also be numbers or dates.
    """
    missing_codes = _find_missing_codes(labels, spelling)
    present_codes = [code for code in codes if code not in missing_codes]
    replaces_codes = has_distinct_labels(present_codes, labels)
    if replaces_codes and is_numeric:
        texts = [tidy(labels[code]) for code in present_codes]
        replaces_codes = all(looks_numeric(text) or looks_like_date(text) for text in texts)
    return ValueLabels(
        labels=dict(labels), missing_codes=missing_codes, replaces_codes=replaces_codes
    )


def _merge_value_labels(
    trained: ValueLabels, file_labels: Mapping[str, str], spelling: Spelling
) -> ValueLabels:
    """Return `trained` updated with `file_labels`, as a new file may number labels differently."""
    labels = {**trained.labels, **file_labels}
    is_ambiguous = any(label in labels and label != code for code, label in labels.items())
    if trained.replaces_codes and is_ambiguous and not file_labels:
        labels = {}  # A bare value could be a code or a label. It is read as a label.
    missing_codes = _find_missing_codes(labels, spelling)
    return trained.model_copy(update={"labels": labels, "missing_codes": missing_codes})


def _infer_value_labels(
    labels: Mapping[str, str], levels: Sequence[str], spelling: Spelling
) -> ValueLabels:
    """Use the labels, unless the codes match more of the training `levels`.

    This is for a category whose layout has no value labels, as after training on a CSV file.
    """
    level_keys = {loose(format_code(level)) for level in levels}
    known_codes = {c for c, label in labels.items() if loose(format_code(label)) in level_keys}
    matching_codes = level_keys.intersection(map(loose, labels))
    replaces_codes = len(known_codes) >= max(1, len(matching_codes)) or not (
        matching_codes or all(map(looks_numeric, levels))
    )
    trained_codes = known_codes if replaces_codes else level_keys
    missing_codes = [c for c in _find_missing_codes(labels, spelling) if c not in trained_codes]
    return ValueLabels(
        labels=dict(labels), missing_codes=tuple(missing_codes), replaces_codes=replaces_codes
    )


def _decode_columns(
    source: Source,
    value_labels: Mapping[str, ValueLabels],
    temporal_decoders: Mapping[str, Callable[[Column], Column]],
) -> Source:
    decoders = {
        name: partial(apply_value_labels, value_labels=labels)
        for name, labels in value_labels.items()
    }
    decoded_source = map_columns(source, {**decoders, **temporal_decoders})
    return replace(decoded_source, value_labels={}, temporal_decoders={})
