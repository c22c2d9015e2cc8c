"""Each sweep as an expert would write it with scikit-learn, on both cores.

Usage: scikit_learn.py FOLDER CASE. Prints the mean held-out squared error or Brier score.
"""

import sys

import numpy as np
from raw_table import read
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

CORES = 2
MSE, BRIER = "neg_mean_squared_error", "neg_brier_score"
FOREST_GRID = {"max_features": [3, 6, 9], "min_samples_split": [4, 6, 8, 16, 31]}
KNN_GRID = {"n_neighbors": range(1, 50, 2), "weights": ["uniform", "distance"]}


def grid_search(cv, *steps, scoring=MSE, **grids):
    """`grids` has each step's grid, under the step's name."""
    grid = {
        f"{step}__{key}": values for step, each in grids.items() for key, values in each.items()
    }
    return GridSearchCV(make_pipeline(*steps), grid, cv=cv, scoring=scoring, n_jobs=CORES)


def intelex_forest(cv):
    from sklearnex.ensemble import RandomForestRegressor as Fast

    return grid_search(cv, Fast(100, n_jobs=1), randomforestregressor=FOREST_GRID)


def knn(cv, *before, grid=KNN_GRID, **options):
    steps = *before, StandardScaler(), KNeighborsRegressor(**options)
    return grid_search(cv, *steps, kneighborsregressor=grid)


def plain_forest(cv):
    return RandomForestRegressor(100, max_features=1 / 3, min_samples_split=6, n_jobs=CORES)


FEW_K = {"n_neighbors": [5, 15, 45]}
SEARCHES = {
    "intelex": intelex_forest,
    "knn": knn,
    "lasso": lambda cv: make_pipeline(
        StandardScaler(), LassoCV(alphas=np.geomspace(1, 0.001, 100), cv=cv, n_jobs=CORES)
    ),
    "top": lambda cv: grid_search(
        cv,
        SelectKBest(),
        StandardScaler(),
        KNeighborsClassifier(),
        scoring=BRIER,
        selectkbest={"k": [5 * 2**i for i in range(10)]},
    ),
    "importance": plain_forest,
    "dependence": plain_forest,
    "missing values": plain_forest,
    "many classes": lambda cv: RandomForestClassifier(100, n_jobs=CORES),
    "manhattan": lambda cv: knn(cv, grid=FEW_K, metric="manhattan"),
    "cosine": lambda cv: knn(cv, grid=FEW_K, metric="cosine"),
    "few columns": lambda cv: knn(cv, grid=FEW_K),
    "one knn": lambda cv: make_pipeline(StandardScaler(), KNeighborsRegressor(n_jobs=CORES)),
    "median": lambda cv: knn(cv, SimpleImputer(strategy="median"), grid=FEW_K),
    "knn imputation": lambda cv: make_pipeline(
        StandardScaler(), KNNImputer(), StandardScaler(), KNeighborsRegressor(n_jobs=CORES)
    ),
    "cart": lambda cv: grid_search(
        cv, DecisionTreeRegressor(), decisiontreeregressor={"ccp_alpha": [0.0024, 0.024, 0.24]}
    ),
    "multinomial": lambda cv: make_pipeline(
        StandardScaler(),
        LogisticRegressionCV(
            alphas=8000 * np.geomspace(0.1, 0.001, 10),
            l1_ratios=[1],
            solver="saga",
            cv=cv,
            scoring=BRIER,
            n_jobs=CORES,
        ),
    ),
    "ridge": lambda cv: make_pipeline(
        StandardScaler(),
        LogisticRegressionCV(
            alphas=240 * np.geomspace(100, 0.1, 20),
            l1_ratios=[0],
            cv=cv,
            scoring=BRIER,
            n_jobs=CORES,
        ),
    ),
}


def loss(fitted, x, y):
    if not hasattr(fitted, "predict_proba"):
        return np.mean((fitted.predict(x) - y) ** 2)
    misses = fitted.predict_proba(x) - (y[:, None] == fitted.classes_)
    return np.mean((misses**2).sum(axis=1)) / (2 if misses.shape[1] == 2 else 1)


def main(case):
    (x, y, fold), losses = read(), []
    for held_out in np.unique(fold):
        train, test = fold != held_out, fold == held_out
        fitted = SEARCHES[case](PredefinedSplit(fold[train])).fit(x[train], y[train])
        losses.append(loss(fitted, x[test], y[test]))
        if case == "importance":
            fitted.set_params(n_jobs=1)
            permutation_importance(
                fitted, x[test], y[test], scoring=MSE, n_repeats=10, n_jobs=CORES
            )
        for feature in range(5 if case == "dependence" else 0):
            partial_dependence(fitted, x[test], [feature], method="brute", grid_resolution=100)
    SEARCHES[case](PredefinedSplit(fold)).fit(x, y)
    print(np.mean(losses))


if __name__ == "__main__":
    main(sys.argv[2])
