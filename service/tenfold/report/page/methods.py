"""What was done: its cost, what was decided about the data, and a paragraph for a paper."""

from collections.abc import Iterator

from tenfold.report.headline import score_of
from tenfold.report.manifest import AUTO
from tenfold.report.page.markup import Html, bullets, card, table, tag
from tenfold.report.page.paragraph import evaluation_paragraph, methods_paragraph
from tenfold.report.page.view import View
from tenfold.text import capital, counted, number, size
from tenfold_workers.learners.registry import BASELINE

_MOST_ROWS = 30


def method_cards(view: View) -> Iterator[Html]:
    paragraph = tag(
        "p",
        (evaluation_paragraph if view.is_evaluation else methods_paragraph)(view),
        class_="prose",
    )
    yield card("For a paper", "", paragraph, width="whole")
    if view.is_evaluation:
        return
    yield _costs(view)
    roles = [role for role in view.manifest["roles"] if role["role"] not in ("number", "category")]
    rows = [[role["column"], role["role"], role["reason"]] for role in roles[:_MOST_ROWS]]
    if rest := roles[_MOST_ROWS:]:
        rows.append([f"and {len(rest):,} more", "", ""])
    columns = table([["Column", "Role", "Why"], *rows])
    caption = "What was decided for you. Every column's role is in manifest.json."
    yield card("The data and the plan", caption, bullets(view.manifest["notes"]), columns)


def _costs(view: View) -> Html:
    rows = [["Model", capital(view.lead.title), "All tasks", "Final fit", "Size", "Most memory"]]
    for model in view.summary["models"][:_MOST_ROWS]:
        if model["model"] not in (AUTO, BASELINE):
            times = (f"{number(model[key], 2)} s" for key in ("seconds", "final_seconds"))
            sizes = (size(model[key]) for key in ("model_bytes", "memory_bytes"))
            rows.append(
                [model["model"], number(score_of(model["scores"][view.lead.name])), *times, *sizes]
            )
    tasks = view.manifest["tasks"]
    caption = f"{counted(tasks['total'], 'task')}, whose times are added up over all workers."
    if tasks["reused"] > 0:
        caption += f" {tasks['reused']:,} were reused from earlier runs."
    return card("Time and size", caption, table(rows, range(1, 6)))
