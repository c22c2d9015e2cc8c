"""The HTTP interface. Only JSON and plain files cross it."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal
from urllib.parse import quote

import fastapi
from fastapi import APIRouter, Depends, FastAPI, Header, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, StreamingResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.job import Job, TooLargeError, check_upload
from tenfold.jobs.roots import confine, fingerprint
from tenfold.jobs.server.auth import AuthMiddleware
from tenfold.jobs.server.cleaning import clean
from tenfold.jobs.server.metrics import Metrics
from tenfold.jobs.server.pages.rendering import render
from tenfold.jobs.server.pages.routes import make_pages
from tenfold.jobs.server.service import (
    JobService,
    MissingUploadsError,
    QueueFullError,
    UnknownFileError,
    UnknownJobError,
    WrongStateError,
)
from tenfold.jobs.server.supervisor import Supervisor
from tenfold.jobs.server.uploads import receiving
from tenfold.jobs.submission import DIGEST_PATTERN, Submission
from tenfold.storage.database import DiskError
from tenfold.version import __version__

_CHECK_SECONDS = 5
"""How long a request waits for the check of its plan: well within any proxy's patience."""
_PIECE_BYTES = 2**20
_STATUSES: dict[type[TenfoldError], int] = {
    UnknownJobError: 404,
    UnknownFileError: 404,
    WrongStateError: 409,
    TooLargeError: 413,
    InputError: 422,
    QueueFullError: 429,
    DiskError: 507,
    TenfoldError: 500,
}


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]
    version: str
    engine: Literal["ready", "starting"]


@dataclass(frozen=True)
class Offer:
    data_roots: list[str]
    max_upload_bytes: int


def make_app(service: JobService, supervisor: Supervisor, token: str) -> ASGIApp:
    app = FastAPI(title="tenfold", version=__version__, docs_url=None, redoc_url=None)
    # The middleware in `auth` checks the token. This only declares it in the OpenAPI schema.
    guarded = [Depends(HTTPBearer(auto_error=False))]
    metrics = Metrics(service, supervisor)

    @app.get("/health")
    async def health() -> Health:
        """Needs no token. Jobs are accepted, and wait, while the engine is starting."""
        return Health("ok", __version__, "ready" if supervisor.ready else "starting")

    @app.get("/metrics", dependencies=guarded, response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    def interface() -> Response:
        return render("interface", schema=app.openapi())

    for router in (_submitting(service), _following(service)):
        app.include_router(router, prefix="/v1", dependencies=guarded)
    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, _answering(status))
    app.add_exception_handler(RequestValidationError, _answer_invalid)
    app.add_exception_handler(ClientDisconnect, _answering(400))
    return AuthMiddleware(app, make_pages(service, token, _STATUSES), token)


def _answering(status: int) -> Callable[[Request, Exception], Response]:
    return lambda _, error: JSONResponse({"detail": _encodable(str(error))}, status)


def _answer_invalid(request: Request, error: Any) -> Response:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return _answering(422)(request, InputError(f"The request's {place} is wrong: {first['msg']}"))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _submitting(service: JobService) -> APIRouter:
    router = APIRouter()

    @router.get("/service")
    def offer() -> Offer:
        """The data roots, and the limit on uploads."""
        return Offer(list(service.settings.data_roots), service.settings.max_upload)

    @router.get("/fingerprint")
    def fingerprint_in_place(path: str) -> str:
        """A digest of the names, sizes and times of the files at a path in a data root."""
        confine(path, service.settings.data_roots)
        return fingerprint(Path(path))

    @router.put("/uploads/{sha256}", status_code=204)
    async def upload(
        sha256: Annotated[str, fastapi.Path(pattern=DIGEST_PATTERN)],
        content_length: Annotated[int, Header()],
        request: Request,
    ) -> None:
        """Stores the body, which is a file, under its digest."""
        check_upload(content_length, service.settings.max_upload)
        receiver = receiving(service.folders.uploads, sha256, content_length)
        async with contextmanager_in_threadpool(receiver) as write:
            piece = bytearray()
            async for chunk in request.stream():
                piece += chunk
                if len(piece) >= _PIECE_BYTES:
                    await run_in_threadpool(write, bytes(piece))
                    piece.clear()
            await run_in_threadpool(write, bytes(piece))

    @router.post(
        "/jobs",
        status_code=201,
        response_model=Job,
        responses={
            202: {"description": "The plan is still being checked. Send the request again."},
            424: {"description": "Upload the digests in `missing`, and send the request again."},
        },
    )
    async def submit(submission: Submission) -> Job | Response:
        """Checks the plan against its data as `tenfold check` does, and queues the job."""
        try:
            await run_in_threadpool(service.submit, submission)
        except MissingUploadsError as error:
            return JSONResponse({"detail": str(error), "missing": error.digests}, 424)
        deadline = time.monotonic() + _CHECK_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0.04)
            if job := await run_in_threadpool(service.verdict, submission.key):
                return job
        return JSONResponse({"detail": "The plan is still being checked."}, 202)

    @router.delete("/results")
    def clean_results() -> dict[str, int]:
        """Frees stored task results, and uploads that no job uses."""
        return {"freed_bytes": clean()}

    return router


def _following(service: JobService) -> APIRouter:
    router = APIRouter(prefix="/jobs")
    router.get("")(service.jobs)
    router.get("/{job_id}")(service.job)
    router.post("/{job_id}/cancel")(service.cancel)
    router.post("/{job_id}/resume")(service.resume)
    router.delete("/{job_id}", status_code=204)(service.delete)
    router.get("/{job_id}/logs", response_class=PlainTextResponse)(service.logs)
    router.get("/{job_id}/report")(service.report)

    @router.get("/{job_id}/report/{name:path}", response_class=StreamingResponse)
    def report_file(job_id: str, name: str) -> Response:
        """One of the report's files."""
        file = service.open_report_file(job_id, name)
        headers = {
            "Content-Length": str(os.fstat(file.fileno()).st_size),
            "Content-Disposition": f'attachment; filename="{quote(Path(name).name)}"',
        }
        return StreamingResponse(_pieces(file), 200, headers, "application/octet-stream")

    return router


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE_BYTES):
            yield piece
