"""Filling a template, in which all text is escaped."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from tenfold.score import headline_score, score_caption, score_table

PRIVATE = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "headline_score": headline_score,
    "score_caption": score_caption,
    "score_table": score_table,
    "minute": lambda time: f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M} UTC",
    "thousands": "{:,}".format,
}


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    page = _templates.get_template(f"{template}.html").render({"session": None} | values)
    headers = PRIVATE | {"Content-Security-Policy": _POLICY}
    return HTMLResponse(page.encode(errors="replace"), status, headers)
