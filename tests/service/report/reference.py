"""The manual's reference to the tables. To rewrite it: python -m tests.service.report.reference"""

from pathlib import Path

from tenfold.report.schemas import RUN_ID, SCHEMAS

MANUAL = Path(__file__).parents[3] / "docs" / "report.md"
MARK = "<!-- The rest is generated: python -m tests.service.report.reference -->\n"


def current_manual():
    lines = []
    for name, schema in SCHEMAS.items():
        lines += ["", f"### {name}", "", schema.meaning, ""]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{c.name}` | {c.kind} | {c.meaning} |" for c in schema.columns if c != RUN_ID]
        lines += ["", f"It also has {schema.further}."] * bool(schema.further)
    return MANUAL.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    MANUAL.write_text(current_manual(), encoding="utf-8")
