"""The files that a plan names."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from tenfold.plan.schema import Plan

InputName = Literal["data", "labels"]


def paths_of(plan: Plan) -> dict[InputName, str]:
    labels = plan.data.labels
    paths: dict[InputName, str | None] = {
        "data": plan.data.path,
        "labels": labels.path if labels else None,
    }
    return {source: path for source, path in paths.items() if path is not None}


def with_paths(plan: Plan, paths: Mapping[InputName, str]) -> Plan:
    changes: dict[str, Any] = {"path": paths.get("data")}
    if plan.data.labels:
        changes["labels"] = plan.data.labels.model_copy(update={"path": paths["labels"]})
    return plan.model_copy(update={"data": plan.data.model_copy(update=changes)})


def absolute_path(path: str) -> str:
    """Without `..`. Other links are kept, as a file's name tells its format."""
    if "://" in path:
        return path
    spelled = Path(path).expanduser().absolute()
    if spelled.name == "..":
        return str(spelled.resolve())
    return str(spelled.parent.resolve() / spelled.name if ".." in spelled.parts else spelled)
