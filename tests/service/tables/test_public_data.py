import pytest

from tenfold.errors import InputError
from tenfold.leakage.checks import load_checked
from tenfold.plan.schema import Plan
from tests.service.tables.samples import roles, said, written


def public(shared, name, target, **keys):
    data = {"path": str(shared / "data" / name), "target": target} | keys
    return load_checked(Plan(data=data))[1].first


@pytest.mark.parametrize(
    ("name", "target", "shape", "left_out", "warnings"),
    [
        ("adult.csv.gz", "income", (48842, 14), [], []),
        ("bike_day.csv", "cnt", (731, 15), ["instant"], ['drop = ["casual", "registered"]']),
        ("california_housing.csv", "median_house_value", (20640, 9), [], []),
        ("friedman1.csv", "y", (500, 10), [], []),
        ("golub.csv.gz", "class", (72, 7129), ["sample", "split"], ['column = "split"']),
        ("letter_recognition.csv", "Letter", (20000, 16), [], []),
        (
            "parkinsons_updrs.tsv",
            "total_UPDRS",
            (5875, 20),
            [],
            ['drop = ["motor_UPDRS"]'],
        ),
        ("penguins.csv", "body_mass_g", (342, 7), [], []),
        ("prostate.csv", "svi", (97, 8), ["train"], ['column = "train"']),
        ("prostate.data", "lpsa", (97, 8), ["unnamed_1", "train"], ['column = "train"']),
        ("qsar_pld_fingerprints.csv", "Class", (324, 2862), ["Molecule"], []),
        ("sonar.csv", "column_61", (208, 60), [], []),
        ("spambase.csv", "spam", (4601, 57), [], []),
        ("titanic.csv", "Survived", (891, 7), ["PassengerId", "Name", "Ticket", "Cabin"], []),
    ],
)
def test_defaults(shared, name, target, shape, left_out, warnings):
    data = public(shared, name, target)
    assert data.dataset.x.shape == shape
    assert [column for column, role in roles(data).items() if role == "left out"] == left_out
    assert len(data.doubts + data.warnings) == len(warnings)
    assert all(said(data.doubts + data.warnings, key) for key in warnings)


@pytest.mark.parametrize(
    ("path", "target", "groups", "time"),
    [
        ("data/parkinsons_updrs.tsv", "total_UPDRS", "subject#", None),
        ("data/bike_day.csv", "cnt", None, "dteday"),
        ("suite/ames.train.csv.gz", "Sale_Price", None, None),
        ("suite/credit.train.csv.gz", "Status", None, None),
        ("suite/hpc.train.csv.gz", "class", None, None),
        ("suite/flchain.train.csv.gz", "death", None, None),
    ],
)
def test_the_default_split(shared, path, target, groups, time):
    plan, targets = load_checked(Plan(data={"path": str(shared / path), "target": target}))
    data = targets.first
    assert (plan.data.groups, plan.data.time) == (groups, time)
    assert bool(data.doubts) == bool(groups or time)  # those two also hold a leak


def test_wine_needs_task_and_has_copies(shared):
    with pytest.raises(InputError, match="task = "):
        public(shared, "winequality-red.csv", "quality")
    assert (
        len(set(public(shared, "winequality-red.csv", "quality", task="regression").copies)) == 1351
    )


def test_a_leak_is_still_named_with_groups(shared):
    [warning] = public(shared, "parkinsons_updrs.tsv", "total_UPDRS", groups="subject#").doubts
    assert 'drop = ["motor_UPDRS"]' in warning


def test_genes_in_rows(shared, tmp_path):
    with pytest.raises(InputError, match="transpose = true"):
        public(shared, "brca_tcga.csv", "tissue")
    samples = (shared / "data" / "brca_tcga.csv").read_text().split()[0].split(",")[1:]
    content = "sample,tissue\n" + "".join(f"{name},{name[14:16]}\n" for name in sorted(samples))
    labels = {"path": written(tmp_path, content), "on": "sample"}
    data = public(shared, "brca_tcga.csv", "tissue", transpose=True, labels=labels)
    assert data.dataset.x.shape == (40, 200)
    assert said(data.notes, "'01' (33) and '11' (7)")
    assert [data.dataset.classes[int(code)] for code in data.dataset.y] == [
        name[13:15] for name in data.ids.to_pylist()
    ]
