"""The table as the harness writes it for peers."""

import sys
from pathlib import Path

import numpy as np


def read():
    """Features, target and folds, from the folder named by the first argument."""
    values = np.fromfile(Path(sys.argv[1]) / "table.f64")
    n, p = values[:2].astype(int)
    fold, y, x = np.split(values[2:], [n, 2 * n])
    return x.reshape(p, n).T, y, fold.astype(int)
