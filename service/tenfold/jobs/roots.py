"""Data roots: the only places outside its upload that a job may read or write."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from tenfold.errors import InputError
from tenfold.storage.home import state_path

_SCHEMES = ("s3", "gs")


def parse_root(text: str) -> str:
    scheme, remote, rest = text.partition("://")
    if not remote:
        if not Path(text).is_dir():
            raise InputError(f"The data root {text} is not a folder.")
        return os.path.abspath(text)  # noqa: PTH100 (links are kept, as plans will spell them)
    if scheme not in _SCHEMES or not _is_plain(rest):
        raise InputError(
            f"The data root {text!r} must be a folder, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX, "
            "without options or credentials: those come from the environment."
        )
    return text.rstrip("/")


def spelled_under(path: str, roots: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(root.rstrip("/") + "/") for root in roots)


def confine(path: str, roots: tuple[str, ...], writing: bool = False) -> None:
    """Raises InputError unless the path, and whatever a folder there links to, is under a root."""
    _, remote, rest = path.partition("://")
    if remote:
        inside = _is_plain(rest) and spelled_under(path, roots)
        is_root = path.rstrip("/") in roots
    else:
        folders = [os.path.realpath(root) for root in roots if "://" not in root]
        plain = path.startswith("/") and "\0" not in path and ".." not in Path(path).parts
        inside = plain and all(
            _is_open(os.path.realpath(p), folders) for p in walk_paths(Path(path))
        )
        is_root = inside and os.path.realpath(path) in folders
    if not inside:
        offered = ", ".join(roots) or "none; see `tenfold serve --data-root`"
        raise InputError(f"{path} is not within the service's data roots ({offered}).")
    if writing and is_root:
        raise InputError(f"{path} is a data root. Name a folder inside it for the report.")


def files_in(path: Path) -> dict[str, Path]:
    """A file, or all in a folder that are not hidden, by names that begin with the path's own."""
    found = {p.relative_to(path.parent): p for p in walk_paths(path) if p.is_file()}
    return {
        name.as_posix(): found[name]
        for name in sorted(found)
        if not any(part.startswith(".") for part in name.parts[1:])
    }


def fingerprint(path: Path) -> str:
    """Tells, without reading them, whether two machines see the same files at a path."""
    stats = ((name, file.stat()) for name, file in files_in(path).items())
    facts = [(name, stat.st_size, int(stat.st_mtime)) for name, stat in stats]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _is_plain(rest: str) -> bool:
    """Options in a URL could name another host, and an object store may resolve dots."""
    bucket, *parts = unquote(rest).rstrip("/").split("/")
    return (
        bool(bucket)
        and not set(bucket) & set("@:")
        and not set(rest) & set("?#\\\0")
        and not {"", ".", ".."} & set(parts)
    )


def _is_open(real: str, folders: list[str]) -> bool:
    return spelled_under(real, folders) and not spelled_under(real, [str(state_path().resolve())])


def walk_paths(path: Path) -> Iterator[Path]:
    """Follows links to folders, as readers do, and visits each folder once."""
    yield path
    seen = set()
    for folder, folders, files in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        yield from (Path(folder, name) for name in (*folders, *files))
