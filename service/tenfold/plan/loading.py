"""Reading a plan, and saying what is wrong with one: the key, the value and the fix."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from tenfold.errors import InputError
from tenfold.plan.schema import ModelPlan, Plan
from tenfold.strict_json import decode_nonfinite
from tenfold_workers.text import did_you_mean

_MOST_BYTES = 2**23
_MAX_DEPTH = 32
_TOO_DEEP = f"The plan nests lists or sections more than {_MAX_DEPTH} deep."


def as_plan(plan: Plan | Mapping[str, Any] | str | os.PathLike[str]) -> Plan:
    if isinstance(plan, Plan):
        _check_depth({"models": [dict(model) for model in plan.models]})
        return _with_nonfinite(plan)
    if isinstance(plan, Mapping):
        _check_depth(plan)
        return parse_plan(json.loads(json.dumps(dict(plan), default=_plain)))
    return read_plan(Path(plan))


def as_dict(plan: Plan | Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    """A copy to add keys to. A mapping is not checked, as it may still lack some."""
    return dict(plan if isinstance(plan, Mapping) else as_plan(plan).model_dump(exclude_unset=True))


def target_key(targets: list[str] | None) -> str | list[str] | None:
    """From the values of an option that may be repeated."""
    return targets[0] if targets and len(targets) == 1 else targets or None


def plan_from_arguments(source: Path, targets: list[str] | None, task: str | None = None) -> Plan:
    """From a plan file, or from a table and its target."""
    target = target_key(targets)
    if source.suffix.lower() == ".toml":
        if target is not None or task is not None:
            raise InputError(f"{source} is a plan: set target and task under its [data] instead.")
        return read_plan(source)
    if target is None:
        raise InputError(f"{source} is not a .toml plan. For a table, add --target COLUMN.")
    data = {"path": str(source.absolute()), "target": target} | ({"task": task} if task else {})
    return parse_plan({"data": data})


def read_plan(path: Path) -> Plan:
    """Its data paths are made absolute."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(
                f"{path} is too large for a plan: the limit is {_MOST_BYTES >> 20} MB."
            )
        raw = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The plan {path} is not UTF-8 text: save it as UTF-8.") from error
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        escaped = "escape" in str(error) or "hex" in str(error)
        hint = " Write a Windows path in 'single quotes'." if escaped else ""
        raise InputError(f"The plan {path} is not valid TOML: {error}.{hint}") from error
    parse_plan(raw)
    for section in (raw["data"], raw["data"].get("labels")):
        if section and "path" in section and "://" not in section["path"]:
            section["path"] = str(path.absolute().parent / os.path.expanduser(section["path"]))  # noqa: PTH111
    return parse_plan(raw)


def parse_plan(raw: Mapping[str, Any]) -> Plan:
    _check_depth(raw)
    return _with_nonfinite(validate(Plan, raw, ""))


def validate[Validated: BaseModel](
    schema: type[Validated], raw: Mapping[str, Any], prefix: str
) -> Validated:
    """`prefix` is where in the plan these keys are, such as "models[0].params."."""
    try:
        return schema.model_validate(raw)
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for detail in error.errors():
            where, parent = _locate(schema, detail["loc"])
            head, fix = _explain(detail, prefix + where, parent)
            problems.setdefault(head, []).append(fix)
        lines = [f"{head} {', or '.join(dict.fromkeys(fixes))}" for head, fixes in problems.items()]
        ended = (line if line.endswith("?") else f"{line}." for line in lines[:10])
        raise InputError("\n".join(ended)) from None


def as_written(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _check_depth(raw: Mapping[str, Any]) -> None:
    """Level by level, so that what follows may recurse. A list may even hold itself."""
    level: list[Any] = [raw]
    for _ in range(_MAX_DEPTH):
        children = (
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, Mapping) else parent)
        )
        level = list({id(c): c for c in children if isinstance(c, Mapping | list | tuple)}.values())
    if level:
        raise InputError(_TOO_DEEP)


def _with_nonfinite(plan: Plan) -> Plan:
    """Only an estimator's parameters may be infinite or NaN. Elsewhere, "NaN" can name a column."""

    def decoded(model: ModelPlan) -> ModelPlan:
        if model.estimator and model.params:
            return model.model_copy(update={"params": decode_nonfinite(model.params)})
        return model

    if not plan.models:
        return plan
    return plan.model_copy(update={"models": [decoded(model) for model in plan.models]})


def _locate(schema: type[BaseModel], loc: tuple[int | str, ...]) -> tuple[str, list[str]]:
    """The key as a plan spells it, and the keys that its section takes."""
    where = ""
    keys = _keys(schema)
    section: type[BaseModel] | None = schema
    for part in loc:
        if isinstance(part, int):
            where += f"[{part}]"
        elif section is None:
            break  # pydantic's names for the branches of a union
        else:
            where = f"{where}.{part}"
            keys = _keys(section)
            field = section.model_fields.get(part)
            section = _section_in(field.annotation) if field else None
    return where.removeprefix("."), keys


def _keys(section: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _explain(detail: Mapping[str, Any], where: str, keys: list[str]) -> tuple[str, str]:
    kind = detail["type"]
    given = detail["input"]
    where = where.rstrip(".") or "The plan"
    if kind == "extra_forbidden":
        hint = did_you_mean(str(detail["loc"][-1]), keys).strip()
        return f"Unknown key {where}.", hint or f"The keys here are {', '.join(keys)}"
    if kind == "missing":
        return f"{where} is missing:", "add it"
    if kind == "value_error":
        return f"{where}:", str(detail["ctx"]["error"]).rstrip(".")
    if kind == "model_type":
        return f"{where} = {as_written(given)}:", "it should be a section of keys and values"
    fix = detail["msg"].replace("Input", "it", 1)
    if where == "models" and isinstance(given, Mapping):
        fix = "start each model with [[models]], in double brackets"
    return f"{where} = {as_written(given)}:", fix[0].lower() + fix[1:]


def _plain(value: Any) -> Any:
    """What programs put in a dict where a plan file has text, numbers and lists."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(
        f"A plan holds text, numbers, lists and dicts, and {value!r} is none of these."
    )
