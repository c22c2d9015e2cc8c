"""A request for a job, and where the files that it names are on the service."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tenfold.jobs.job import LONGEST_NAME, relative_name
from tenfold.plan.paths import InputName, paths_of
from tenfold.plan.schema import Plan

DIGEST_PATTERN = "^[0-9a-f]{64}$"


class Upload(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Annotated[str, Field(max_length=2000), AfterValidator(relative_name)]
    """A file's name, or a folder's name and a path inside it."""
    sha256: Annotated[str, Field(pattern=DIGEST_PATTERN)]
    size: Annotated[int, Field(ge=0, lt=2**63)]


class Submission(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    key: Annotated[str, Field(min_length=16, max_length=100)]
    """Random. Sending it again gives the same job."""
    plan: dict[str, Any]
    uploads: dict[InputName, Annotated[list[Upload], Field(min_length=1)]] = {}
    """The files behind the plan's paths. A path without any is read in place."""
    out: str | None = None
    name: Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)] | None = None
    plan_file: Annotated[str, Field(max_length=255)] | None = None
    """Its name, which goes into that of a job that has none."""

    def paths_on_service(self, plan: Plan, inputs: Path) -> dict[InputName, str]:
        return paths_of(plan) | {
            source: str(inputs / source / files[0].name.partition("/")[0])
            for source, files in self.uploads.items()
        }

    def paths_in_place(self, plan: Plan) -> list[str]:
        return [path for source, path in paths_of(plan).items() if source not in self.uploads]
