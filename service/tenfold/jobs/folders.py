"""Where the service keeps things in the state folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname

from tenfold.storage.home import private_folder, scratch_folder, state_folder, state_path

_MAX_SOCKET_PATH = 103
"""In bytes, on macOS. Linux allows four more."""


@dataclass(frozen=True)
class Folders:
    root: Path

    @classmethod
    def found(cls) -> Folders:
        """For a client, which makes nothing."""
        return cls(state_path() / "service")

    @classmethod
    def made(cls) -> Folders:
        folders = cls(private_folder(state_folder() / "service"))
        private_folder(folders.uploads)
        private_folder(folders.jobs)
        return folders

    @property
    def token(self) -> Path:
        return self.root / "token"

    @property
    def address(self) -> Path:
        """Holds the URL of the service that ran here last."""
        return self.root / "address"

    @property
    def heartbeat(self) -> Path:
        """Holds the name of the running service's host, and a time that it keeps renewing."""
        return self.root / "heartbeat"

    def other_host(self) -> str | None:
        """Where the service runs, or was killed, if not on this host."""
        try:
            host = self.heartbeat.read_text().partition(" ")[0]
        except OSError:
            return None
        return host if host not in ("", gethostname()) else None

    @property
    def socket(self) -> Path:
        """The service's Unix socket, in a folder that no other user can enter."""
        path = self.root.resolve() / "socket"
        if len(bytes(path)) <= _MAX_SOCKET_PATH:
            return path
        return scratch_folder() / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.socket"

    @property
    def uploads(self) -> Path:
        return self.root / "uploads"

    @property
    def jobs(self) -> Path:
        return self.root / "jobs"

    def inputs(self, job_id: str) -> Path:
        return self.jobs / job_id / "inputs"

    def report(self, job_id: str) -> Path:
        return self.jobs / job_id / "report"

    def data_digest(self, job_id: str) -> Path:
        return self.jobs / job_id / "data-digest"

    def log(self, job_id: str) -> Path:
        return self.jobs / job_id / "log"
