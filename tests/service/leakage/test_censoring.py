import numpy as np
import pytest

from tenfold.errors import InputError
from tests.service.leakage.samples import checked


def cohort(time, event):
    random = np.random.default_rng(0)
    failure, end = random.exponential(300, 200), random.uniform(100, 1000, 200)
    return {
        time: np.minimum(failure, end).round(),
        event: 1 + (failure < end),
        "age": random.normal(60, 8, 200),
    }


@pytest.mark.parametrize(
    ("time", "event"),
    [
        ("time", "status"),
        ("futime", "fustat"),
        ("OS_MONTHS", "OS_STATUS"),
        ("OS.time", "OS"),
        ("Follow-up (days)", "Died"),
        ("time", "DEATH_EVENT"),
        ("days_to_death", "vital_status"),
    ],
)
def test_a_follow_up_time_beside_an_event_flag_stops_the_run(time, event):
    columns = cohort(time, event)
    for target in (event, time):
        with pytest.raises(InputError, match=r"censored outcome.*censored = false"):
            checked(columns, target=target)
        assert len(checked(columns, target=target, censored=False)[1].dataset.names) == 2
    assert checked(columns, target=event, drop=[time])[1].dataset.names == ("age",)


def test_a_loans_term_or_another_target_is_no_follow_up():
    loans = cohort("Time", "Status") | {"Time": np.arange(200) % 5 * 12 + 12}
    assert "Time" in checked(loans, target="Status")[1].dataset.names
    assert "time" in checked(cohort("time", "fraud"), target="fraud")[1].dataset.names
    assert "time" in checked(cohort("time", "status"), target="age")[1].dataset.names


def generate_trial(time_name, flag_name, end):
    """`end` is the end of follow-up: one for all rows, or one for each."""
    random = np.random.default_rng(0)
    failure = random.exponential(300, 200).round()
    return {
        time_name: np.minimum(failure, end),
        flag_name: np.where(failure < end, "yes", "no"),
        "age": random.normal(60, 8, 200),
    }


STAGGERED_ENDS = np.random.default_rng(1).integers(100, 1000, 200)


@pytest.mark.parametrize(
    ("time_name", "flag_name", "end"),
    [
        ("ttr", "relapse", 182),
        ("week", "caught", 300),
        ("death", "status", 400),
        ("durat", "cens", STAGGERED_ENDS),
        ("t2", "d3", STAGGERED_ENDS),
        ("ta", "da", STAGGERED_ENDS),
        ("edrel", "rel", STAGGERED_ENDS),
        ("srv", "srv.s", STAGGERED_ENDS),
        ("years", "event", STAGGERED_ENDS),
    ],
)
def test_unconventional_names_are_refused_only_if_the_values_look_censored(
    time_name, flag_name, end
):
    columns = generate_trial(time_name, flag_name, end)
    unrelated = columns | {flag_name: np.random.default_rng(2).permutation(columns[flag_name])}
    for target in (time_name, flag_name):
        with pytest.raises(InputError, match=f"'{time_name}' and '{flag_name}' look like"):
            checked(columns, target=target)
        assert len(checked(unrelated, target=target)[1].dataset.names) == 2


def test_time_that_equals_a_follow_up_column_is_censored():
    columns = generate_trial("weeks_free", "caught", STAGGERED_ENDS)
    assert checked(columns, target="weeks_free")[1].dataset.names == ("caught", "age")
    with pytest.raises(InputError, match="'weeks_free' and 'caught' look like"):
        checked(columns | {"follow": STAGGERED_ENDS}, target="weeks_free")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("death", "'dtime' and 'death'"),
        ("dtime", "'dtime' and 'death'"),
        ("recur", "'rtime' and 'recur'"),
        ("rtime", "'rtime' and 'recur'"),
    ],
)
def test_each_endpoint_is_paired_with_its_own_column(target, expected):
    columns = generate_trial("rtime", "recur", STAGGERED_ENDS) | cohort("dtime", "death")
    with pytest.raises(InputError, match=expected):
        checked(columns, target=target)


def test_suggested_drop_lists_every_follow_up_time():
    columns = generate_trial("rtime", "recur", STAGGERED_ENDS) | cohort("dtime", "death")
    with pytest.raises(InputError, match=r'drop = \["dtime", "rtime"\]'):
        checked(columns, target="death")
    assert "age" in checked(columns, target="death", drop=["dtime", "rtime"])[1].dataset.names


@pytest.mark.parametrize(
    ("feature", "target"),
    [("yearsSmoking", "death"), ("protime", "status"), ("tenure", "churn"), ("duration", "y")],
)
def test_predictor_that_is_a_length_of_time_is_no_follow_up(feature, target):
    columns = generate_trial(feature, target, STAGGERED_ENDS)
    assert feature in checked(columns, target=target)[1].dataset.names


def test_indicator_of_the_last_year_is_no_event_flag():
    years = np.tile(np.arange(1980, 2005), 10)
    columns = {"year": years, "d04": years == 2004, "x": np.random.default_rng(0).random(250)}
    assert "x" in checked(columns, target="d04")[1].dataset.names
