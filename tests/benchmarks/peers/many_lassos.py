"""A loop of nested LassoCV over targets, on both cores. Prints the mean held-out squared error.

Usage: many_lassos.py FOLDER
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from raw_table import read
from sklearn.linear_model import LassoCV
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def nested(x, y, fold):
    def fit(rows):
        search = LassoCV(cv=PredefinedSplit(fold[rows]))
        return make_pipeline(StandardScaler(), search).fit(x[rows], y[rows])

    known = ~np.isnan(y)
    x, y, fold = x[known], y[known], fold[known]
    fit(fold >= 0)
    errors = (fit(fold != k).predict(x[fold == k]) - y[fold == k] for k in np.unique(fold))
    return np.mean([np.mean(error**2) for error in errors])


x, _, fold = read()
targets = np.fromfile(f"{sys.argv[1]}/targets.f64").reshape(-1, len(x))
print(np.mean(Parallel(2)(delayed(nested)(x, y, fold) for y in targets)))
