"""The machine for which Numba compiles in this process."""

from numba.core import config
from numba.core.registry import cpu_target

from tenfold_workers.hashing import digest


def compute_target_digest() -> str:
    """Return a digest of the CPU model, CPU features and compiler settings.

    Processes with different digests share no entries of the kernel cache.
    """
    cpu = cpu_target.target_context.codegen().magic_tuple()
    return digest(*cpu, config.BOUNDSCHECK, int(config.OPT))
