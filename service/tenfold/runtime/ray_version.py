"""Which releases of Ray may be started here."""

from importlib.metadata import version

from tenfold.errors import TenfoldError

NEWEST_EMBEDDED = "2.61"
"""The last release of Ray whose start has been checked for calls to outside addresses.

pyproject.toml has the same upper bound, but a later `pip install` can override that.
"""


def check_can_embed_ray() -> None:
    """Raise TenfoldError if the installed Ray is newer than NEWEST_EMBEDDED."""
    installed, newest = (
        tuple(map(int, v.split(".")[:2])) for v in (version("ray"), NEWEST_EMBEDDED)
    )
    if installed > newest:
        raise TenfoldError(
            f"Ray {version('ray')} is newer than any that is known to start without contacting "
            f"outside addresses. Install ray=={NEWEST_EMBEDDED}.*, use this machine's threads with "
            "--ray off, or start a cluster yourself and give its address."
        )
