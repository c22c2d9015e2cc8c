"""Tables with related rows, and a way to check them."""

import numpy as np
import pyarrow as pa

from tenfold.leakage.checks import load_checked
from tenfold.plan.schema import Plan


def columns_of(x, y, **more):
    return {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y} | more


def checked(columns, outer=None, **keys):
    """The [data] section with what was detected, and the data."""
    plan = Plan(data={"target": "y"} | keys, outer=outer)
    plan, targets = load_checked(plan, pa.table(columns))
    data = targets.first
    return plan.data, data


def from_columns(columns, **keys):
    return checked(columns, **keys)[1]


def recordings(seed=0, subjects=30, each=6, noise=0.3):
    """Each row's subject, features that tell the subjects apart, and a label drawn for each."""
    random = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), each)
    x = random.normal(size=(subjects, 6))[subject] + noise * random.normal(size=(len(subject), 6))
    return subject, x, random.permutation(np.arange(subjects) % 2)[subject]


def series(seed=0, days=300):
    """Dates, features that drift, and a target that drifts with no regard to them."""
    random = np.random.default_rng(seed)
    walks = random.normal(size=(days, 5)).cumsum(axis=0)
    return np.datetime64("2020-01-01") + np.arange(days), walks[:, :4], walks[:, 4]


def same_sets(first, second):
    first, second = np.asarray(first), np.asarray(second)
    return np.array_equal(first[:, None] == first, second[:, None] == second)
