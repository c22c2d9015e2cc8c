import pytest

from tests.service.jobs import rig

MODELS = rig.gated() + rig.LASSO


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    return rig.write_plan(tmp_path_factory.mktemp("plan"), MODELS)


@pytest.fixture(scope="session")
def on_threads(plan):
    """The tables that every run of the plan must give."""
    out = plan.with_name("threads")
    options = ["--ray", "off", "--allow-package", "gated", "--out", out]
    rig.tenfold(rig.environment(plan.parent), "run", plan, *options)
    return rig.tables(out)
