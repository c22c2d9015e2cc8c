"""What the person who starts the service decides."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat
from pydantic_settings import BaseSettings, SettingsConfigDict

MAX_REQUEST_BYTES = 8_000_000
"""For a plan with its list of files."""


Count = Annotated[int, BeforeValidator(float), Field(gt=0)]
"""Read as a float first, so that it can be written as 1e6."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TENFOLD_",
        env_ignore_empty=True,
        enable_decoding=False,
        allow_inf_nan=False,
        frozen=True,
    )

    ray: str
    workers: int | None
    data_roots: tuple[str, ...]
    allowed_packages: tuple[str, ...]
    lock_directory: Path | None = None
    """On this host, if the state directory does not support locks. `serve` always sets it."""
    upload_gb: PositiveFloat = 50
    max_tasks: Count = 1_000_000
    max_queue: Count = 1000
    max_running: Count = 8

    @property
    def max_upload(self) -> int:
        return int(self.upload_gb * 1e9)
