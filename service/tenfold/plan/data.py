"""The [data] section of a plan: where the table is, how to read it, and what its columns are."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

Label = bool | int | float | str
TaskType = Literal["classification", "regression"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
LetterCase = Literal["auto", "ignore", "keep"]
IsoDate = Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ser_json_inf_nan="constants"
    )


class Labels(Section):
    path: str
    on: str


class GroupPattern(Section):
    column: str
    pattern: Annotated[str, Field(max_length=1000)]
    """A regular expression whose first capture is the group."""


class DataPlan(Section):
    path: str | None = None
    """Absent only where a program passes the table itself."""
    target: str | Annotated[list[str], Field(min_length=1)]
    """In a name that no column has, * stands for any text."""
    task: TaskType | None = None
    features: list[str] | None = None
    drop: list[str] = []
    include: list[str] = []
    """Columns that stay features although they look like ids, counters or markers."""
    id: str | None = None
    groups: str | GroupPattern | Literal[False] | None = None
    time: str | Literal[False] | None = None
    censored: Literal[False] | None = None
    frequency: str | Literal[False] | None = None
    """These four are detected where they are not given, and false turns that off."""
    weights: str | None = None
    subgroups: Annotated[list[str], Field(max_length=50)] = []
    """Columns by whose values the scores are also given."""
    categorical: list[str] = []
    date_parts: list[str] | None = None
    """The dates whose weekday, month and hour are features. By default, all that are features."""
    positive: Label | None = None
    copies: Literal["auto", "together", "apart"] = "auto"
    separator: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    header: StrictBool | Annotated[int, Field(ge=1)] | None = None
    """Whether there is one, or its row, counted from 1."""
    sheet: str | None = None
    missing: list[str | int | float] | None = None
    not_missing: list[float | IsoDate] = []
    date_order: DateOrder | None = None
    letter_case: LetterCase = "auto"
    transpose: bool = False
    labels: Labels | None = None

    @property
    def targets(self) -> list[str]:
        """As written."""
        return [self.target] if isinstance(self.target, str) else self.target

    @property
    def groups_column(self) -> str | None:
        return self.groups.column if isinstance(self.groups, GroupPattern) else self.groups or None

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", "\\t"):
            return "\t"
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
            raise ValueError('give one ASCII character, such as ";" or "\\t"')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError, ValueError:
            raise ValueError('name an encoding, such as "utf-8" or "cp1252"') from None
        return encoding
