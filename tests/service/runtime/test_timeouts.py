"""The clock and the circuit breaker. Whole runs are in tests/cluster/test_lost_tasks.py."""

import threading
import time

from numba.core.compiler_lock import global_compiler_lock

from tenfold.runtime.circuit_breaker import MOST_LOSSES, CircuitBreaker
from tenfold.runtime.time_limit import counting_down
from tests.service.jobs import rig
from tests.service.runtime.test_coordinator import leaving_out


def test_a_candidate_that_has_finished_once_is_always_tried():
    breaker, sound, doomed = CircuitBreaker(), leaving_out(0, seed=1), leaving_out(0, seed=2)
    for task in (sound, doomed):
        for _ in range(MOST_LOSSES):
            assert breaker.refusal(task) is None
            breaker.record_loss(task, "it hung")
    breaker.record_finish(leaving_out(1, seed=1))
    assert (breaker.refusal(sound), breaker.refusal(doomed)) == (None, "it hung")


def test_the_clock_stands_still_while_a_kernel_is_compiled():
    told, ran_out = [], threading.Event()

    def tell(left):
        told.append(left)
        if left <= 0:
            ran_out.set()

    with global_compiler_lock, counting_down(0.01, tell):
        while len(told) < 4:
            time.sleep(0.01)
    assert set(told) == {0.01}
    with counting_down(0.01, tell):
        assert ran_out.wait(60)


def test_a_timeout_changes_no_result_and_reuses_them_all(tmp_path):
    env = rig.environment(tmp_path)
    for name, models in (("without", rig.LASSO), ("with", rig.LASSO + "timeout = 60")):
        plan = rig.write_plan(tmp_path, models)
        done = rig.tenfold(env, "run", plan, "--ray", "off", "--out", tmp_path / name)
    total = rig.manifest(tmp_path / "with")["tasks"]["total"]
    assert f"Reused {total} of {total} tasks" in done.stderr
