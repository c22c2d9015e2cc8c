"""Columns that give the target away. A sample of rows is enough to see it."""

from functools import partial
from math import lgamma, log

import numpy as np

from tenfold.leakage.similarity import RankedColumns, sample_with_pairs
from tenfold.leakage.trends import is_mere_trend
from tenfold.tables.columns.identifiers import could_be_ids
from tenfold.text import in_plan, named, quoted
from tenfold_workers.arrays import Array, Bools, Floats, Ints
from tenfold_workers.data.dataset import Dataset
from tenfold_workers.data.memo import Memo
from tenfold_workers.hashing import digest

_SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 2_000_000
_EXAMINED_COLUMNS = 60
_MAX_TERMS = 20
_FEWEST_PAIRS = 7
_FIRST_ROWS, _MOST_IDS, _ID_DIGITS = 64, 5, 5
_ID_SIMILARITY = 0.1
_LOG_FALSE_ALARM = log(1e-3)


def leak_doubts(
    dataset: Dataset, together: Ints | None, excused: list[str], times: Floats | None
) -> list[str]:
    """`together` is equal for rows that are never on both sides of a split. `times` has each
    row's time, if the table is a series.
    """
    rows = _sample(dataset)
    y, memo = dataset.y[rows], Memo.of(dataset)
    if len(rows) < 8 or y.min() == y.max():
        return []
    standard = memo.get(lambda: _standardised(dataset.x[rows].T), "standardised", rows)
    if dataset.classes:
        targets = (y == np.unique(y)[:50, None]).astype(float)
    else:
        y = y / np.abs(y).max()
        targets = y[None]
    targets = _standardised(targets)
    promise = np.abs(standard @ targets.T).max(axis=1)
    # A category's codes, and where a column has missing values, can tell what a correlation does
    # not show.
    hidden = np.flatnonzero((dataset.levels > 2) | dataset.has_missing)[:_EXAMINED_COLUMNS]
    examined = np.union1d(np.argsort(-promise)[:_EXAMINED_COLUMNS], hidden)
    units = rows if together is None else together[rows]
    sample = digest(rows, units)
    orders = (
        memo.get(partial(_neighbours, dataset, j, rows, units), "neighbours", j, sample)
        for j in examined.tolist()
    )
    steps = [_steps(y, *order) for order in orders]
    predicts = _predicts_classes if dataset.classes else _predicts_numbers
    alone = examined[predicts(steps, y, len(standard))].tolist()
    if times is not None:
        alone = [j for j in alone if not is_mere_trend(dataset.x[:, j], dataset.y, times)]
    terms = [] if dataset.classes else _exact_terms(standard, targets[0])
    if len(terms) < 2:
        terms, alone = [], sorted({*alone, *terms})

    def warning(columns: list[int], claim: str) -> str:
        names = [dataset.names[j] for j in columns]
        return (
            f"{named(names)} {claim}. If that would not be known when predicting, the scores will"
            f" flatter: add drop = {in_plan(names[:_MAX_TERMS])} under [data]."
        )

    warnings = [warning(terms, "together give the target exactly")] if terms else []
    if alone := [j for j in alone if j not in terms and dataset.names[j] not in excused]:
        subject = "alone predicts" if len(alone) == 1 else "each predict"
        warnings.append(warning(alone, f"{subject} the target almost perfectly"))
    return warnings


def id_warnings(dataset: Dataset, excused: list[str]) -> tuple[list[str], list[str]]:
    """On whole numbers that all differ and predict the target: doubts, and lesser warnings.

    It is a doubt where they are long and all of one length, as few measurements are.
    """
    rows = sample_with_pairs(dataset.n_rows)
    suspects = Memo.of(dataset).get(lambda: _distinct_whole(dataset.x[rows[:_FIRST_ROWS]]), "ids")
    doubts: list[str] = []
    warnings: list[str] = []
    for j in suspects if len(suspects) <= _MOST_IDS else ():  # more than that are counts
        name = dataset.names[j]
        values = dataset.x[rows, j]
        order = np.argsort(values)
        similarity = RankedColumns.of_target(dataset, rows).similarity((order[:-1], order[1:]))
        if similarity < _ID_SIMILARITY or name in excused or not could_be_ids(dataset.x[:, j]):
            continue
        message = (
            f"{quoted(name)} has a different whole number in each row, as an id has, and it"
            f" predicts the target. If it is an id, add drop = {in_plan([name])} under [data]; if"
            f" not, add include = {in_plan([name])}."
        )
        low, first_quartile, third_quartile, high = np.nanquantile(values, [0, 0.25, 0.75, 1])
        if len(f"{low:.0f}") == len(f"{high:.0f}") >= _ID_DIGITS:
            doubts.append(message)
        elif third_quartile - first_quartile > (high - low) / 3:  # measurements have tails
            warnings.append(message)
    return doubts, warnings


def _distinct_whole(values: Floats) -> Ints:
    """The columns of whole numbers with hardly a repeat."""
    whole = np.flatnonzero((values == np.floor(values)).all(axis=0))
    head = np.sort(values[:, whole], axis=0)
    repeats = (head[1:] == head[:-1]).sum(axis=0)
    return np.asarray(whole[repeats <= 1])


def _sample(dataset: Dataset) -> Ints:
    """Rows in random order, with rare classes kept whole."""
    size = max(100, min(_SAMPLE_ROWS, _SAMPLE_CELLS // dataset.x.shape[1]))
    random = np.random.default_rng(0)
    n = dataset.n_rows
    if n <= size or not dataset.classes:
        return random.choice(n, min(n, size), replace=False)
    codes = dataset.y.astype(np.int64)
    chances = max(4, size / dataset.n_classes) / np.bincount(codes)
    return random.permutation(np.flatnonzero(random.random(n) < chances[codes]))


def _standardised(x: Floats) -> Floats:
    """Each row of `x` centred and of length 1, with 0 for its missing values."""
    missing = np.isnan(x)
    x = np.where(missing, 0, x)
    x /= np.maximum(np.maximum(x.max(axis=1), -x.min(axis=1)), 1e-300)[:, None]
    x -= (x.sum(axis=1) / np.maximum(1, x.shape[1] - missing.sum(axis=1)))[:, None]
    x[missing] = 0
    x /= np.maximum(np.sqrt(np.einsum("ij,ij->i", x, x)), 1e-13)[:, None]
    return x


def _neighbours(dataset: Dataset, column: int, rows: Ints, units: Array) -> tuple[Ints, Bools]:
    """These rows' order in the column, and which neighbours in it are of different units."""
    values = dataset.x[rows, column]
    order = np.argsort(values)
    ordered = values[order]
    if not (ordered[1:] > ordered[:-1]).all():  # The quicker sort leaves ties in any order.
        order = np.argsort(values, kind="stable")
    return order, np.diff(units[order]) != 0


def _steps(y: Floats, order: Ints, apart: Bools) -> Floats:
    ordered = y.take(order)
    return np.asarray((ordered[1:] - ordered[:-1])[apart])


def _predicts_classes(steps: list[Floats], y: Floats, tries: int) -> list[bool]:
    """For each column: whether rows that are neighbours in it have nearly the same target.

    That covers any shape of dependence. It must also be more than the best of `tries` columns of
    noise would show.
    """
    shares = np.unique(y, return_counts=True)[1] / len(y)
    impurity, entropy = float(1 - shares @ shares), float(-shares @ np.log(shares))

    def predicts(pairs: int, breaks: int) -> bool:
        if pairs < _FEWEST_PAIRS or (breaks - len(shares) + 1) / (pairs * impurity) > 0.1:
            return False
        ways = lgamma(pairs + 1) - lgamma(breaks + 1) - lgamma(pairs - breaks + 1)
        log_chance = ways + breaks * log(len(shares) - 1) - pairs * entropy
        return log_chance + log(tries) < _LOG_FALSE_ALARM

    return [predicts(len(own), int(np.count_nonzero(own))) for own in steps]


def _predicts_numbers(steps: list[Floats], y: Floats, tries: int) -> list[bool]:
    """The same for numbers."""
    variance = float(y.var())

    def predicts(pairs: int, squares: float) -> bool:
        if pairs < _FEWEST_PAIRS or (unexplained := squares / pairs / (2 * variance)) > 0.13:
            return False
        log_chance = (pairs - 1) / 2 * log(max(1e-300, 1 - (1 - unexplained) ** 2))
        return log_chance + log(tries) < _LOG_FALSE_ALARM

    return [predicts(len(own), float(own @ own)) for own in steps]


def _exact_terms(x: Floats, y: Floats) -> list[int]:
    """A few of the standardised columns of which `y` is a linear function, by forward selection."""
    chosen: list[int] = []
    basis = np.empty((0, len(y)))
    residual = y
    unspanned, products = np.ones(len(x)), x @ y
    while len(chosen) < min(_MAX_TERMS, len(y) // 4 - 1):
        gains = np.where(unspanned > 1e-9, products**2 / np.maximum(unspanned, 1e-9), 0)
        best = int(np.argmax(gains))
        if gains[best] < 0.05 * (residual @ residual):
            break
        chosen.append(best)
        direction = x[best] - basis.T @ (basis @ x[best])
        direction /= np.linalg.norm(direction)
        basis = np.vstack([basis, direction])
        step, overlaps = direction @ residual, x @ direction
        residual = residual - step * direction
        products -= step * overlaps
        unspanned -= overlaps**2
        if residual @ residual < 1e-7:
            slopes = np.linalg.lstsq(x[chosen].T, y)[0]
            return sorted(j for j, slope in zip(chosen, slopes, strict=True) if abs(slope) > 1e-3)
    return []
