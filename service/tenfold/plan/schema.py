"""The keys of a plan. The names of learners and metrics are checked against their registries
when the plan is resolved, so that a client needs no numerical library.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from tenfold.plan.data import DataPlan, Label, Section

Method = Literal["kfold", "holdout", "loo", "column", "time", "bootstrap", "oob", "splitter"]
Positive = Annotated[int, Field(ge=1, le=2**31 - 1, strict=True)]

FORMAT_VERSION = 1
RESERVED_NAMES = ("baseline", "auto")
_METHOD_KEYS: dict[Method, set[str]] = {
    "kfold": {"folds", "repeats", "shuffle", "stratify"},
    "holdout": {"test_fraction", "repeats", "stratify"},
    "loo": set(),
    "column": {"column", "test"},
    "time": {"folds", "gap"},
    "bootstrap": {"repeats"},
    "oob": set(),
    "splitter": {"splitter", "repeats"},
}


class Splitting(Section):
    method: Method = "kfold"
    folds: Annotated[int, Field(ge=2)] = 5
    repeats: Positive = 1
    shuffle: bool = True
    stratify: bool = True
    test_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.25
    column: str | None = None
    test: Label | None = None
    gap: Annotated[int, Field(ge=0)] = 0
    splitter: str | None = None
    """Describes the object that a program passed."""

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        allowed = _METHOD_KEYS[self.method]
        if stray := self.model_fields_set - allowed - {"method"}:
            takes = ", ".join(sorted(allowed)) or "no other key"
            raise ValueError(
                f"method {self.method!r} has no use for {min(stray)}: it takes {takes}"
            )
        if self.method == "column" and self.column is None:
            raise ValueError('method "column" needs column = "NAME"')
        if self.repeats > 1 and not self.shuffle:
            raise ValueError("repeats would be identical with shuffle = false: remove one of them")
        return self

    @property
    def names_no_method(self) -> bool:
        """Whether the data may choose between shuffled folds and a split by time."""
        return self.model_fields_set <= {"folds"}

    @property
    def follows_table(self) -> bool:
        """Whether the table decides which rows go together, rather than chance."""
        return self.method in ("column", "time") or not self.shuffle

    def resolved(self) -> dict[str, Any]:
        """The keys that apply to the method, defaults included."""
        return self.model_dump(include=_METHOD_KEYS[self.method] | {"method"}, exclude_none=True)


class Tuning(Section):
    metric: str | None = None
    rule: Literal["best", "one_se"] = "best"
    search: Literal["grid", "race"] = "grid"

    @model_validator(mode="after")
    def _rule_suits_search(self) -> Self:
        if self.search == "race" and self.rule == "one_se":
            raise ValueError(
                'a race drops the simple candidates that "one_se" needs: remove one of them'
            )
        return self


class ModelPlan(Section):
    learner: str
    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    estimator: str | None = None
    params: dict[str, Any] | list[dict[str, Any]] | None = None
    """A grid, or several, as in scikit-learn's `param_grid`."""
    prep: dict[str, Any] = {}
    features: Annotated[list[str], Field(min_length=1)] | None = None
    calibrate: Literal["sigmoid", "isotonic"] | None = None
    transform: str | Annotated[list[str], Field(min_length=1)] | None = None
    sample: Positive | None = None
    max_train_rows: Annotated[int, Field(ge=2)] | None = None
    timeout: Annotated[float, Field(gt=0, le=1e7, strict=True)] | None = None
    """In seconds, for one task."""

    @property
    def title(self) -> str:
        return self.name or self.learner

    @property
    def grids(self) -> list[dict[str, Any]]:
        return (self.params or [{}]) if isinstance(self.params, list) else [self.params or {}]

    @model_validator(mode="after")
    def _name_is_free(self) -> Self:
        if self.title in RESERVED_NAMES:
            raise ValueError(f"the name {self.title!r} is reserved: choose another")
        return self


class Importance(Section):
    repeats: Annotated[int, Field(ge=0, le=1000, strict=True)] = 5
    groups: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    features: list[str] | None = None
    max_rows: Annotated[int, Field(ge=2)] | None = None
    metric: str | None = None
    method: Literal["permutation", "oob"] = "permutation"


class Dependence(Section):
    features: list[str | tuple[str, str]] | None = None
    points: Annotated[int, Field(ge=2, le=200)] = 20
    max_rows: Positive = 200


class Intervals(Section):
    level: Annotated[float, Field(gt=0, lt=1)] = 0.9


class Aim(Section):
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    specificity: Annotated[float, Field(gt=0, le=1)] | None = None
    cost_ratio: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """The cost of a false negative, over that of a false positive."""


class Decision(Section):
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["youden"] | Aim

    @field_validator("threshold", mode="wrap")
    @classmethod
    def _is_one_rule(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            rule = validate(given)
            if not isinstance(rule, Aim) or len(rule.model_dump(exclude_none=True)) == 1:
                return rule
        raise ValueError(
            'give a probability between 0 and 1, "youden", or one of { sensitivity = 0.9 }, '
            "{ specificity = 0.9 } and { cost_ratio = 5 }"
        )


class Contributions(Section):
    rows: Annotated[int, Field(ge=0, le=100_000, strict=True)] = 100


class LearningCurve(Section):
    fractions: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]], Field(min_length=1, max_length=50)
    ] = [0.25, 0.5, 0.75, 1]


class Permutations(Section):
    count: Annotated[int, Field(ge=1, le=100_000, strict=True)] = 1000


class Plan(Section):
    format_version: int = FORMAT_VERSION
    seed: Annotated[int, Field(ge=0)] = 0
    data: DataPlan
    outer: Splitting | None = None
    inner: Splitting | None = None
    tuning: Tuning = Tuning()
    models: Annotated[list[ModelPlan], Field(max_length=1000)] = []
    importance: Importance = Importance()
    dependence: Dependence = Dependence()
    contributions: Contributions | None = None
    intervals: Intervals | None = None
    decision: Decision | None = None
    learning_curve: LearningCurve | None = None
    permutations: Permutations | None = None

    @property
    def split_columns(self) -> list[str]:
        return list(dict.fromkeys(s.column for s in (self.outer, self.inner) if s and s.column))

    @model_validator(mode="before")
    @classmethod
    def _is_not_newer(cls, raw: Any) -> Any:
        version = raw.get("format_version") if isinstance(raw, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise ValueError(f"it has format_version {version}: upgrade tenfold to read it")
        return raw

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        titles = [model.title for model in self.models]
        if repeated := {title for title in titles if titles.count(title) > 1}:
            raise ValueError(f"two models are called {min(repeated)!r}: give each its own name")
        if self.outer and self.outer.method == "oob":
            raise ValueError('outer.method cannot be "oob": that is for [inner] alone')
        if self.learning_curve and self.outer and self.outer.method == "loo":
            raise ValueError('[learning_curve] needs folds to thin out: use outer.method = "kfold"')
        return self
