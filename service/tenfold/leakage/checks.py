"""Loading a plan's table, and putting it through every test in this package."""

from dataclasses import replace

import pyarrow as pa

from tenfold.leakage.censoring import refuse_censored
from tenfold.leakage.copies import find_copies
from tenfold.leakage.detection import Detection, detect, explained_by
from tenfold.leakage.frequency_table import refuse_frequency_table
from tenfold.leakage.oversampling import oversampling_doubts
from tenfold.leakage.target_leaks import id_warnings, leak_doubts
from tenfold.plan.data import DataPlan
from tenfold.plan.schema import Plan, Splitting
from tenfold.tables.data import Data
from tenfold.tables.date_parts import date_parts_of
from tenfold.tables.loading import load
from tenfold.tables.targets import ByTarget


def load_checked(plan: Plan, table: pa.Table | None = None) -> tuple[Plan, ByTarget[Data]]:
    """Also gives the plan with the groups and time that were detected."""
    outer = plan.outer or Splitting()
    shared, targets = load(plan.data, plan.split_columns, table)

    def detected(name: str, data: Data) -> Detection:
        if plan.data.censored is None:
            refuse_censored(data.dataset, name)
        if plan.data.frequency is None:
            refuse_frequency_table(data.dataset, plan.data.weights, data.forced)
        return detect(plan.data, outer, data)

    detections = targets.map(detected)
    # The targets share their features, so what one shows about the rows holds for all.
    common = max(detections.values.values(), key=lambda own: ("groups" in own.keys, len(own.keys)))
    if common.keys:
        # Loading again gives just what a plan that names these keys would give.
        plan = plan.model_copy(update={"data": plan.data.model_copy(update=common.keys)})
        del shared, targets
        with explained_by(common.notes):
            shared, targets = load(plan.data, plan.split_columns, table)
    roles = [
        replace(role, reason="detected") if role.role in common.keys else role
        for role in shared.roles
    ]
    date_parts = date_parts_of(shared, plan.data.date_parts)

    def checked(name: str, detection: Detection) -> Data:
        data = targets.values[name]
        if detection.keys != common.keys:
            detection = replace(detect(plan.data, outer, data), notes=common.notes)
        data = replace(_checked(plan.data, data, detection), roles=roles)
        return date_parts.add_to(data) if date_parts else data

    return plan, detections.map(checked)


def _checked(plan: DataPlan, data: Data, detection: Detection) -> Data:
    dataset = data.dataset
    copies, copy_notes = find_copies(dataset, plan.copies)
    # A subject's number predicts well for a reason that has a doubt of its own.
    excused = [detection.subject_column] if detection.subject_column else []
    id_doubts, warnings = id_warnings(dataset, [*excused, *plan.include])
    times = detection.times if data.time is None else data.time.astype(float)
    doubts = [
        *detection.doubts,
        *leak_doubts(dataset, copies if data.groups is None else data.groups, excused, times),
        *id_doubts,
        *oversampling_doubts(dataset),
    ]
    return replace(
        data,
        copies=copies,
        notes=data.notes + detection.notes + copy_notes,
        warnings=data.warnings + warnings,
        detected=detection.notes,
        doubts=doubts,
        columns=[],
    )
