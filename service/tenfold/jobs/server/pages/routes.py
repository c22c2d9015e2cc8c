"""Signing in, the list of jobs, each job, and its report."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from tenfold.errors import TenfoldError
from tenfold.jobs.job import STATES
from tenfold.jobs.server.pages.rendering import PRIVATE, render
from tenfold.jobs.server.pages.sessions import Session, Sessions, is_same_origin, is_secret
from tenfold.jobs.server.service import JobService
from tenfold.report.manifest import PAGE

_MOST_JOBS = 200
_MOST_LOG_LINES = 200
_OWN_PAGE = re.compile(r"/(jobs/\w+(/report\.html)?|\?[\w=&%+.*-]*)?", re.ASCII)
# The report gets an origin of its own, so its scripts cannot act as whoever has signed in.
_REPORT_POLICY = "sandbox allow-scripts allow-downloads allow-modals; frame-ancestors 'none'"


class SignInNeededError(Exception):
    pass


class CrossSiteError(TenfoldError):
    def __init__(self) -> None:
        super().__init__("That request did not come from this page. Reload it, and try again.")


async def _form(request: Request) -> dict[str, str]:
    if not is_same_origin(request):
        raise CrossSiteError
    return dict(parse_qsl((await request.body()).decode(errors="replace")))


Form = Annotated[dict[str, str], Depends(_form)]


def make_pages(service: JobService, token: str, statuses: dict[type[TenfoldError], int]) -> FastAPI:
    app = FastAPI(openapi_url=None)
    sessions = Sessions()

    def signed_in(request: Request) -> Session:
        if session := sessions.of(request):
            return session
        raise SignInNeededError

    SignedIn = Annotated[Session, Depends(signed_in)]

    def check_csrf(session: SignedIn, form: Form) -> None:
        if not is_secret(form.get("csrf", ""), session.csrf_token):
            raise CrossSiteError

    acting = [Depends(check_csrf)]

    @app.post("/sign-in")
    async def sign_in(request: Request, form: Form) -> Response:
        if not is_secret(form.get("token", "").strip(), token):
            return render("sign_in", 401, back=_own_page(form.get("back")), wrong=True)
        sessions.start(request, response := _back(form))
        return response

    @app.post("/sign-out", dependencies=acting)
    async def sign_out(request: Request, form: Form) -> Response:
        sessions.end(request, response := _back(form))
        return response

    @app.get("/")
    def jobs(session: SignedIn, request: Request, name: str = "", state: str = "") -> Response:
        found = service.jobs(name, next((own for own in STATES if own == state), None))
        return render(
            "jobs",
            session=session,
            here=_here(request),
            jobs=found[::-1][:_MOST_JOBS],
            count=len(found),
            name=name,
            state=state,
            states=STATES,
        )

    @app.get("/jobs/{job_id}")
    def job(session: SignedIn, request: Request, job_id: str) -> Response:
        log = service.logs(job_id).decode(errors="replace").splitlines()[-_MOST_LOG_LINES:]
        return render("job", session=session, here=_here(request), job=service.job(job_id), log=log)

    @app.post("/jobs/{job_id}/cancel", dependencies=acting)
    def cancel(job_id: str, form: Form) -> Response:
        service.cancel(job_id)
        return _back(form)

    @app.post("/jobs/{job_id}/resume", dependencies=acting)
    def resume(job_id: str, form: Form) -> Response:
        service.resume(job_id)
        return _back(form)

    @app.get(f"/jobs/{{job_id}}/{PAGE}", dependencies=[Depends(signed_in)])
    def report(job_id: str) -> Response:
        headers = PRIVATE | {"Content-Security-Policy": _REPORT_POLICY}
        with service.open_report_file(job_id, PAGE) as file:
            return Response(file.read(), 200, headers, "text/html")

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.add_exception_handler(SignInNeededError, _ask_to_sign_in)
    for kind, status in (statuses | {CrossSiteError: 403}).items():
        app.add_exception_handler(kind, _explaining(status))
    return app


def _ask_to_sign_in(request: Request, _: Exception) -> Response:
    return render("sign_in", 401, back=_here(request), wrong=False)


def _explaining(status: int) -> Callable[[Request, Exception], Response]:
    return lambda _, error: render("error", status, message=str(error))


def _back(form: dict[str, str]) -> Response:
    return RedirectResponse(_own_page(form.get("back")), 303)


def _here(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return _own_page(request.scope["path"] + (f"?{query}" if query else ""))


def _own_page(address: str | None) -> str:
    """A form must not lead to another site."""
    return address if address and _OWN_PAGE.fullmatch(address) else "/"
