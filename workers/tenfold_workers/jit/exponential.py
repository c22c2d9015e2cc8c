"""An exponential for loops that should be vectorised."""

from tenfold_workers.jit.decorators import summing_step


@summing_step
def exp_nonpositive(exponent: float) -> float:
    """For exponents up to 0, within 1e-14. Unlike the C library's, it can be vectorised."""
    x = (exponent if exponent > -40.0 else -40.0) * (1 / 32)
    tail = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880 + x * (1 / 3628800))))
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * tail)))))
    for _ in range(5):
        power *= power
    return power
