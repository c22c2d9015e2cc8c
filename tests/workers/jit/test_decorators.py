"""A step's arithmetic is its own."""

from numba import njit

from tenfold_workers.jit.decorators import step


def test_a_step_is_not_reordered_for_the_caller_that_is_compiled_first():
    @step
    def absorbed(large, small):
        return (large + small) - large

    reordering = njit(fastmath=True)(lambda large, small: absorbed(large, small))
    strict = njit(lambda large, small: absorbed(large, small))
    reordering(1e17, 1.0)
    assert strict(1e17, 1.0) == (1e17 + 1.0) - 1e17 == 0
