"""The loops that most of the time is spent in. Taking slices lets them be vectorised. On short
vectors, four at once take little longer than one. Those use explicit SIMD, as the compiler would
leave up to fifteen elements to a scalar loop. Their vectors must be contiguous.
"""

from tenfold_workers.arrays import Floats
from tenfold_workers.jit.decorators import summing_step, unsigned
from tenfold_workers.jit.simd import DOUBLES_WIDTH, fill_doubles, load, store, sum_doubles

type Four = tuple[float, float, float, float]
type FourVectors = tuple[Floats, Floats, Floats, Floats]


@summing_step
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@summing_step
def four_dots(lefts: FourVectors, right: Floats, start: int) -> Four:
    """From `start`, a multiple of four."""
    a, b, c, d = lefts
    whole = len(right) & -DOUBLES_WIDTH
    of_a = of_b = of_c = of_d = fill_doubles(0)
    for i in range(start, whole, DOUBLES_WIDTH):
        values = load(right, i)
        of_a, of_b = of_a + load(a, i) * values, of_b + load(b, i) * values
        of_c, of_d = of_c + load(c, i) * values, of_d + load(d, i) * values
    first, second = sum_doubles(of_a), sum_doubles(of_b)
    third, fourth = sum_doubles(of_c), sum_doubles(of_d)
    for i in range(unsigned(whole), unsigned(len(right))):
        first += a[i] * right[i]
        second += b[i] * right[i]
        third += c[i] * right[i]
        fourth += d[i] * right[i]
    return first, second, third, fourth


@summing_step
def add_multiple(target: Floats, multiple: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += multiple * source[i]


@summing_step
def add_four_multiples(target: Floats, multiples: Four, sources: FourVectors, start: int) -> None:
    """From `start`, a multiple of four."""
    a, b, c, d = sources
    first, second, third, fourth = multiples
    whole = len(target) & -DOUBLES_WIDTH
    for i in range(start, whole, DOUBLES_WIDTH):
        total = load(target, i) + fill_doubles(first) * load(a, i)
        total = total + fill_doubles(second) * load(b, i) + fill_doubles(third) * load(c, i)
        store(target, i, total + fill_doubles(fourth) * load(d, i))
    for i in range(unsigned(whole), unsigned(len(target))):
        target[i] += first * a[i] + second * b[i] + third * c[i] + fourth * d[i]
