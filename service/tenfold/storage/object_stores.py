"""Opening an s3:// or gs:// address."""

import os
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlencode, urlsplit

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def open_address(address: str) -> tuple[FileSystem, str]:
    """The store, and the path in it."""
    from pyarrow.fs import FileSystem

    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    query = urlsplit(address).query
    if address.startswith("s3://") and region and "region" not in parse_qs(query):
        # pyarrow would ignore both, and ask the store for the bucket's region.
        address += ("&" if query else "?") + urlencode({"region": region})
    store, path = FileSystem.from_uri(address)
    return store, path
