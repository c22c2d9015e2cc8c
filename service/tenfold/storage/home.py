"""The folders that tenfold keeps for itself."""

import os
import tempfile
from pathlib import Path

from tenfold.errors import TenfoldError


def state_path() -> Path:
    """Where the state folder is, or would be."""
    if chosen := os.environ.get("TENFOLD_HOME"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "tenfold"


def state_folder() -> Path:
    """Holds stored results, jobs and uploads. What we put in it is in `private_folder`s."""
    path = state_path()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise TenfoldError(
            f"Cannot make the state folder {path}: {error.strerror}. "
            "Set TENFOLD_HOME to a folder that you can write to."
        ) from error
    return path


def private_folder(path: Path) -> Path:
    """Makes a folder that only this user can enter, or sees that an existing one is such."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)
        if path.lstat().st_uid != os.geteuid():
            raise TenfoldError(f"{path} belongs to another user, so tenfold will not use it.")
        path.chmod(0o700)
    except OSError as error:
        raise TenfoldError(f"Cannot make the folder {path}: {error.strerror}.") from error
    return path


def open_private(path: str, flags: int) -> int:
    """An opener for `open`, whose new files only this user can read."""
    return os.open(path, flags, 0o600)


def scratch_folder() -> Path:
    """This user's, on this machine alone."""
    return private_folder(Path(tempfile.gettempdir()) / f"tenfold-{os.geteuid()}")
