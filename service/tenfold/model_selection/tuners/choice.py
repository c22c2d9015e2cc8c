"""The tuner that a plan asks for."""

from tenfold.model_selection.sweep import Sweep
from tenfold.model_selection.tuners.base import Tuner
from tenfold.model_selection.tuners.grid_search import GridSearch
from tenfold.model_selection.tuners.race import Race


def tuner_for(sweep: Sweep, position: int | None) -> Tuner:
    races = sweep.plan.tuning.search == "race" and sweep.inner_sizes.fits
    return Race.of(sweep.design, position) if races else GridSearch()
