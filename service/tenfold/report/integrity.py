"""The digests of a report's files, and checking a copy against them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from xxhash import xxh3_128, xxh3_128_hexdigest

from tenfold.errors import InputError
from tenfold.report.manifest import MANIFEST, PAGE, Manifest, parse_manifest


def with_digests(manifest: Manifest, folder: Path) -> Manifest:
    """The manifest, with the digest of each file that it lists, and its own."""
    digests = {name: _file_digest(folder / name) for name in manifest["files"]}
    return {**manifest, "digests": digests | {MANIFEST: _manifest_digest(manifest, digests)}}


def find_damage(folder: Path) -> str | None:
    """The name of a file that is missing, or not as it was written."""
    try:
        manifest = parse_manifest((folder / MANIFEST).read_bytes(), folder)
        digests = dict(manifest.get("digests", {}))
        models = {model["file"]: model["digest"] for model in manifest["models"]}
    except FileNotFoundError, InputError, KeyError, TypeError, ValueError:
        return MANIFEST
    if digests and digests.pop(MANIFEST, None) != _manifest_digest(manifest, digests):
        return MANIFEST
    digests |= models
    damaged = (
        name for name in manifest["files"] if not _is_intact(folder / name, digests.get(name))
    )
    return next(damaged, None)


def _is_intact(path: Path, digest: str | None) -> bool:
    """Release 0.1.0 recorded digests for models alone."""
    if not path.is_file():
        return False
    if digest:
        return _file_digest(path) == digest
    if path.name == PAGE:
        page = path.read_bytes()
        return page.endswith(b"</html>") and bytes(8) not in page
    return _passes_page_checksums(path)


def _passes_page_checksums(table: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(table, page_checksum_verification=True) as file:
            rows = sum(len(batch) for batch in file.iter_batches())
            return bool(rows == file.metadata.num_rows)
    except OSError, ValueError, pa.ArrowException:
        return False


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _manifest_digest(manifest: Mapping[str, Any], digests: Mapping[str, str]) -> str:
    """Of its content, with the digests of the other files."""
    return xxh3_128_hexdigest(json.dumps({**manifest, "digests": digests}, sort_keys=True).encode())
