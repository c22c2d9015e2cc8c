"""The manual's conversions of `penalty`. The glmnet figures are from version 5.0, on this table."""

import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

from tests.workers.learners.linear.fitting import coefficients_of, fit, sample_of

ROW = np.arange(1, 61)
X = np.c_[np.sin(ROW), 3 * np.cos(1.7 * ROW) + np.sin(ROW), ROW % 7 / 2]
Y = X @ [20, -4, 3] + 10 * np.sin(5.3 * ROW)
NOISY = Y + 25 * np.cos(3.1 * ROW)
TARGETS = {0: Y, 2: NOISY > 5, 3: np.digitize(NOISY, [-5, 15])}


def coefficients(classes, penalty, **settings):
    train = sample_of(X, TARGETS[classes], classes)
    return coefficients_of(fit(train, [penalty], **settings), train)[0]


# glmnet(x, y, lambda = l, alpha = mixture / l), with l = mixture + (1 - mixture) * sd(y)
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mixture": 1}, [2.412006, 9.710802, -3.372267, 1.330239]),
        ({"mixture": 0.5}, [2.751104, 6.230171, -2.178352, 1.144123]),
        ({"mixture": 0}, [2.861302, 4.801995, -1.679692, 1.087109]),
        # standardize = FALSE
        ({"mixture": 0.5, "scale": False}, [2.676301, 4.870436, -2.960923, 1.233573]),
        # penalty.factor = c(0, 1, 1), lambda = l * 2 / 3
        ({"mixture": 0.5, "unpenalized": ["x0"]}, [2.702790, 10.283736, -2.430358, 1.106772]),
    ],
)
def test_to_glmnet_for_numbers(settings, expected):
    np.testing.assert_allclose(coefficients(0, 1, **settings)[0], expected, atol=1e-5)


def test_from_glmnet_for_numbers():
    lasso, ridge = 0.5, 0.5 / Y.std()  # glmnet(x, y, lambda = 1, alpha = 0.5)
    found = coefficients(0, lasso + ridge, mixture=lasso / (lasso + ridge))[0]
    np.testing.assert_allclose(found, [1.748176, 10.052206, -3.490158, 1.773611], atol=1e-5)


@pytest.mark.parametrize(
    ("classes", "mixture", "expected"),
    [
        (2, 0.5, [[-0.287546, 0.504338, -0.195683, 0.188998]]),
        (2, 0, [[-0.408419, 0.616085, -0.231680, 0.270003]]),
        (
            3,
            0.5,
            [
                [0.222631, -0.361228, 0.146110, -0.162091],
                [-0.021337, 0, 0, 0.033326],
                [-0.201294, 0.549499, -0.090749, 0],
            ],
        ),
    ],
)
def test_for_classes_it_is_glmnet_s_lambda(classes, mixture, expected):
    found = coefficients(classes, 0.05, mixture=mixture)
    if classes > 2:  # only the differences between the intercepts matter, and glmnet centres them
        found[:, 0] -= found[:, 0].mean()
    np.testing.assert_allclose(found, expected, atol=1e-5)


LOGISTIC = {"alpha": 60 * 0.05, "l1_ratio": 0.5, "solver": "saga", "tol": 1e-10, "max_iter": 9999}


@pytest.mark.parametrize(
    ("classes", "mixture", "estimator"),
    [
        (0, 0.5, ElasticNet(alpha=0.05, l1_ratio=0.5, tol=1e-12)),
        (0, 0, Ridge(alpha=60 * 0.05)),
        (2, 0.5, LogisticRegression(**LOGISTIC, random_state=0)),
        (3, 0.5, LogisticRegression(**LOGISTIC, random_state=0)),
    ],
)
def test_to_scikit_learn(classes, mixture, estimator):
    estimator.fit((X - X.mean(axis=0)) / X.std(axis=0), TARGETS[classes])
    found = coefficients(classes, 0.05, mixture=mixture)[:, 1:] * X.std(axis=0)
    np.testing.assert_allclose(found, np.atleast_2d(estimator.coef_), atol=1e-5)
