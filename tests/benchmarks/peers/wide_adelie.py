"""The wide logistic sweep with adelie, on both cores. Prints the mean held-out log loss."""

from multiprocessing import get_context

import adelie
import numpy as np
from raw_table import read

X, Y, FOLD = read()
PENALTIES = np.geomspace(0.3, 0.003, 100)


def losses(left_out):
    """Each penalty's log loss on the last of the folds that are left out."""
    train = ~np.isin(FOLD, left_out)
    x = np.asfortranarray(X[train])
    centre, scale = x.mean(axis=0), x.std(axis=0)
    x -= centre
    x /= scale
    options = {"lmda_path": PENALTIES, "early_exit": False, "progress_bar": False}
    state = adelie.grpnet(x, adelie.glm.binomial(Y[train]), **options)
    test = left_out[-1] == FOLD
    odds = state.betas @ ((X[test] - centre) / scale).T + state.intercepts[:, None]
    return (np.logaddexp(0, odds) - Y[test] * odds).mean(axis=1) if test.any() else None


if __name__ == "__main__":
    folds = np.unique(FOLD).tolist()
    fits = [(i, j) for i in folds for j in folds] + [(-1,)]
    with get_context("fork").Pool(2) as pool:
        results = dict(zip(fits, pool.map(losses, fits, chunksize=1), strict=True))
    # The fit without fold i alone serves as its refit, and for the final search.
    inner = [np.mean([results[i, j] for j in folds if j != i], axis=0) for i in folds]
    print(np.mean([results[i, i][inner[i].argmin()] for i in folds]))
