"""A resolved plan as commented TOML, for people to edit."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from tenfold_workers.learners.registry import plan_learners

_COMMENTS = {
    "data": """The table, and what its columns are. Further keys:
  drop = ["notes"]      columns to leave out; or features = [...] to name those to use
  id = "patient"        carried into the predictions, never a feature
  groups = "hospital"   a group is never on both sides of a split; false turns detection off
  time = "visit_date"   train on the past, test on what follows; false turns detection off
  categorical = ["zip"] numbers that are really labels""",
    "outer": """The splits that measure each model: kfold, holdout, loo, column, time or bootstrap.
Tuning reuses these folds inside each training set, unless you add an [inner] section.""",
    "tuning": 'With rule = "one_se", the simplest candidate that is nearly the best wins.',
    "models": f"""A list is an axis of the grid, and so is {{ from = 1, to = 49, step = 2 }}.
Learners: {", ".join(plan_learners())}.
Another library's class is named as estimator = "sklearn.MODULE.CLASS".""",
    "importance": "The rise in loss when a feature is shuffled. repeats = 0 turns it off.",
    "intervals": "Prediction intervals.",
    "decision": "From which probability a row is called positive. It is chosen inside the folds.",
}


_MOST_ITEMS_ON_A_LINE = 16


def plan_as_toml(plan: Mapping[str, Any], heading: str) -> str:
    """From a `Plan` as JSON, without the keys that are unset."""
    raw = dict(plan)
    top: dict[str, Any] = {key: raw.pop(key) for key in ("format_version", "seed") if key in raw}
    parts = [_comment(heading) + _lines(top)]
    for name, content in raw.items():
        if name != "models":
            parts.append(f"{_comment(_COMMENTS.get(name, ''))}[{name}]\n{_lines(content)}")
        elif content:
            models = "\n".join(f"[[models]]\n{_lines(model)}" for model in content)
            parts.append(_comment(_COMMENTS[name]) + models)
    return "\n".join(parts)


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.splitlines())


def _lines(section: Mapping[str, Any]) -> str:
    lines = []
    for key, value in section.items():
        if key == "params" and isinstance(value, list):
            lines.append(f"params = {_on_lines(list(map(_value, value)), 1)}")
        elif key == "params" and value:
            lines += [f"params.{_pair(name, axis)}" for name, axis in value.items()]
        else:
            lines.append(_pair(key, value))
    return "".join(f"{line}\n" for line in lines)


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_value(value)}"


def _value(value: Any) -> str:
    """tomlkit's own arrays and tables take quadratic time, and a plan may list every gene."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(_pair(key, member) for key, member in value.items())}}}"
    if not isinstance(value, list):
        return str(tomlkit.item("none" if value is None else value).as_string())
    items = list(map(_value, value))
    return _on_lines(items, 8) if len(items) > _MOST_ITEMS_ON_A_LINE else f"[{', '.join(items)}]"


def _on_lines(items: list[str], each: int) -> str:
    lines = (f"  {', '.join(items[i : i + each])},\n" for i in range(0, len(items), each))
    return f"[\n{''.join(lines)}]"
