import pytest
from sklearn.datasets import load_diabetes, load_wine

import tenfold


def _run(folder, frame, plan):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENFOLD_HOME", str(folder / "home"))
        return tenfold.run(plan, frame, out=folder / "reports" / "first", ray="off")


@pytest.fixture(scope="session")
def wines():
    frame = load_wine(as_frame=True).frame
    return frame.assign(
        target=frame.target.map({0: "Red", 1: "red wine", 2: "<rosé>"}),
        bottle=[f"b{i}" for i in frame.index],
        cellar=frame.index % 20,
        shade=frame.hue.gt(1).map({True: "light", False: "dark"}),
    )


@pytest.fixture(scope="session")
def wine_report(tmp_path_factory, wines):
    plan = {
        "data": {"target": "target", "id": "bottle", "groups": "cellar"},
        "models": [
            {"learner": "knn", "name": "../knn", "params": {"k": [1, 5]}, "prep": {"top": [3, 6]}},
            {"learner": "lasso", "params": {"penalty_ratio": [0.3, 0.1, 0.03]}},
        ],
        "dependence": {"features": ["hue", "shade", ["hue", "proline"]], "points": 8},
    }
    return _run(tmp_path_factory.mktemp("wine"), wines, plan)


@pytest.fixture(scope="session")
def patients():
    return load_diabetes(as_frame=True).frame


@pytest.fixture(scope="session")
def diabetes_report(tmp_path_factory, patients):
    plan = {
        "data": {"target": "target"},
        "models": [
            {
                "learner": "forest",
                "params": {"trees": 20, "mtry": [2, 3, 5], "node_size": [5, 20, 40]},
            },
            {"learner": "lasso"},
        ],
        "intervals": {},
    }
    return _run(tmp_path_factory.mktemp("diabetes"), patients, plan)
