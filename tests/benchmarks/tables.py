"""Generated data. Integer targets are classes."""

import numpy as np

from tests.running import friedman


def linear(n, p, seed=0, active=20):
    """Columns that share a few factors, and a sparse linear target."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((p, n)).T
    factors = random.standard_normal((n, 5))
    for j in range(p):
        x[:, j] += 0.5 * factors[:, j % 5]
    slopes = random.choice([-1, 1], min(active, p)) * random.uniform(0.3, 1, min(active, p))
    return x, x[:, : len(slopes)] @ slopes + random.standard_normal(n)


def in_classes(x, y, count=2):
    return x, np.digitize(y, np.quantile(y, np.linspace(0, 1, count + 1)[1:-1]))


def clusters(n, p, count, seed=0):
    """Overlapping classes of three clusters each, on a 16-step scale."""
    random = np.random.default_rng(seed)
    cluster = random.integers(3 * count, size=n)
    x = random.normal(8, 2, (3 * count, p))[cluster] + random.normal(0, 2, (n, p))
    return x.round().clip(0, 15), cluster % count


def categories(n, seed=0):
    """Six columns of codes, and six numbers."""
    random = np.random.default_rng(seed)
    x, y = friedman(n, seed, features=6)
    codes = np.column_stack([random.integers(k, size=n) for k in (2, 5, 8, 15, 40, 200)])
    effects = sum(2 * random.normal(size=200)[column] for column in codes.T)
    return np.column_stack([codes, x]), y + effects


def fingerprints(n, p, seed=0):
    random = np.random.default_rng(seed)
    x = 1.0 * (random.random((n, p)) < random.beta(1, 8, p))
    return in_classes(x, x[:, :60] @ random.normal(size=60) + random.normal(size=n) / 2)
