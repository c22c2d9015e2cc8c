"""The demo's table and plan."""

import csv
import json
from importlib.util import find_spec
from pathlib import Path

from tenfold.errors import InputError

_MEASURES = ["radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"]
_MEASURES += ["concave_points", "symmetry", "fractal_dimension"]

_PLAN = """\
# Wisconsin Diagnostic Breast Cancer (Wolberg, Street and Mangasarian, 1995), from scikit-learn.
seed = 0

[data]
path = TABLE
target = "diagnosis"
positive = "malignant"

[outer]
method = "kfold"
folds = 5

[[models]]
learner = "forest"
params = { trees = 300, mtry = [3, 6, 12], node_size = [1, 5, 15] }

[[models]]
learner = "knn"
params = { k = { from = 1, to = 29, step = 2 }, weights = ["uniform", "distance"] }

[[models]]
learner = "lasso"
params = { penalty = { from = 0.0003, to = 0.3, count = 30, log = true } }

[importance]
repeats = 5
"""


def write_demo(report: Path) -> Path:
    """Writes the table and the plan beside the report's folder, and gives the plan's path."""
    report = report.resolve()
    plan, table = (report.with_name(f"{report.name}.{suffix}") for suffix in ("toml", "csv"))
    texts = {
        table: _table(),
        plan: _PLAN.replace("TABLE", json.dumps(table.name, ensure_ascii=False)),
    }
    try:
        report.parent.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            if path.exists() and path.read_bytes() != text.encode():
                raise InputError(f"The demo would overwrite {path}. Move it, or change --out.")
        for path, text in texts.items():
            path.write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write the demo beside {report}: {error.strerror}.") from error
    return plan


def _table() -> str:
    # Read in place, as importing scikit-learn would take longer than the whole demo.
    package = find_spec("sklearn")
    assert package and package.origin
    source = Path(package.origin).parent / "datasets" / "data" / "breast_cancer.csv"
    (_, _, *labels), *rows = csv.reader(source.read_text().splitlines())
    header = [f"{measure}_{kind}" for kind in ("mean", "error", "worst") for measure in _MEASURES]
    lines = [[*header, "diagnosis"], *([*row[:-1], labels[int(row[-1])]] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)
