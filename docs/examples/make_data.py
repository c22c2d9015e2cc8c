"""Writes the examples' tables into the current folder."""

import numpy as np
import pyarrow as pa
from pyarrow.csv import write_csv
from sklearn.datasets import load_diabetes, load_digits, make_classification, make_friedman1


def write(name: str, x: np.ndarray, names: list[str], **target: np.ndarray) -> None:
    write_csv(pa.table(dict(zip(names, x.T, strict=True)) | target), name)


diabetes = load_diabetes(scaled=False)
write("diabetes.csv", diabetes.data, diabetes.feature_names, progression=diabetes.target)

x, y = make_friedman1(500, noise=1, random_state=0)
write("friedman.csv", x, [f"x{j + 1}" for j in range(10)], y=y)

digits = load_digits()
write("digits.csv", digits.data[:900], digits.feature_names, digit=digits.target[:900])

# As expression data comes: a row per gene, a column per sample, and the labels apart.
x, y = make_classification(
    80, 2000, n_informative=6, n_redundant=10, n_clusters_per_class=1, class_sep=2, random_state=0
)
samples = [f"sample_{i}" for i in range(80)]
genes = {"gene": [f"gene_{j}" for j in range(2000)]}
write_csv(pa.table(genes | dict(zip(samples, x.round(4), strict=True))), "genes.csv")
write_csv(pa.table({"sample": samples, "tissue": np.where(y, "tumour", "normal")}), "samples.csv")


def patients(count: int, hospitals: list[str], mean_age: float, seed: int) -> pa.Table:
    """Simulated: a relapse depends on age, stage, smoking and a biomarker, and not on the rest."""
    random = np.random.default_rng(seed)
    age, stage = random.normal(mean_age, 10, count).round(), random.integers(1, 5, count)
    smoker, biomarker = random.random(count) < 0.3, random.lognormal(1, 0.5, count).round(2)
    log_odds = -10.3 + 0.06 * age + 0.7 * stage + 0.6 * smoker + 0.55 * biomarker
    relapse = random.random(count) < 1 / (1 + np.exp(-log_odds))
    return pa.table(
        {
            "patient_id": [f"{hospitals[0][0]}{i:04}" for i in range(count)],
            "hospital": random.choice(hospitals, count),
            "age": age,
            "sex": random.choice(["female", "male"], count),
            "stage": stage,
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": pa.array(random.normal(27, 4, count).round(1), mask=random.random(count) < 0.1),
            "biomarker": biomarker,
            "relapse": np.where(relapse, "yes", "no"),
        }
    )


write_csv(patients(2000, ["north", "east", "west"], 62, seed=1), "development.csv")
write_csv(patients(800, ["south"], 68, seed=2), "validation.csv")
