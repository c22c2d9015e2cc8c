"""The page as a whole."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from tenfold.report.headline import event_in_words
from tenfold.report.manifest import Manifest
from tenfold.report.page.dependence import dependence_cards
from tenfold.report.page.errors import error_cards
from tenfold.report.page.features import feature_cards
from tenfold.report.page.forests import forest_cards
from tenfold.report.page.markup import Html, join, tag
from tenfold.report.page.methods import method_cards
from tenfold.report.page.overview import answer, model_cards
from tenfold.report.page.reruns import learning_cards, permutation_cards
from tenfold.report.page.subgroups import subgroup_cards
from tenfold.report.page.targets import overview_answer, target_cards
from tenfold.report.page.tuning import tuning_cards
from tenfold.report.page.view import View
from tenfold.report.reader import ReportReader
from tenfold.report.targets_overview import overview_json
from tenfold.text import counted, shortened

_SECTIONS = (
    ("Models", "", model_cards),
    ("Errors", "", error_cards),
    ("Subgroups", "", subgroup_cards),
    ("Features", "", feature_cards),
    (
        "Dependence",
        "The mean prediction as one feature is set to each value (partial dependence). For the "
        "first model in a chart, grey lines are single rows (ICE), and the dashed line is the "
        "accumulated local effect (ALE) at the same level, which is safer for correlated features.",
        dependence_cards,
    ),
    ("Learning", "", learning_cards),
    ("Chance", "", permutation_cards),
    ("Tuning", "", tuning_cards),
    ("Forests", "", forest_cards),
    ("Methods", "", method_cards),
)
_NO_SCRIPT = tag(
    "noscript",
    tag(
        "p",
        "The charts are empty because scripts are off. To draw them, open this file in a browser "
        "with JavaScript. The text and the tables are complete.",
        class_="doubtful",
    ),
)
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def render_page(report: ReportReader) -> bytes:
    manifest = report.manifest
    if report.has_many_targets:
        overview = overview_json(report)
        title = f"Predicting {counted(len(manifest['targets']), 'target')}"
        sections = [("Targets", "", target_cards(overview))]
        return _document(title, manifest, overview_answer(overview), sections)
    view = View.of(report)
    title = f"Predicting {shortened(event_in_words(manifest), 80)}"
    if view.is_evaluation:
        title += ", on a second table"
    sections = [(name, introduction, draw(view)) for name, introduction, draw in _SECTIONS]
    return _document(title, manifest, answer(view), sections)


def _document(
    title: str, manifest: Manifest, lead: Html, contents: Iterable[tuple[str, str, Iterable[Html]]]
) -> bytes:
    here = Path(__file__).parent
    sections = {
        name: tag(
            "section",
            tag("h2", name),
            tag("p", introduction, class_="introduction"),
            tag("div", cards, class_="cards"),
            id=name.lower(),
        )
        for name, introduction, drawn in contents
        if (cards := join(drawn))
    }
    links = tag("nav", *(tag("a", name, href=f"#{name.lower()}") for name in sections))
    header = tag("header", tag("p", _facts(manifest), class_="facts"), tag("h1", title), lead)
    footer = tag("footer", f"Run {manifest['run_id']}. The Parquet files hold every figure.")
    opening = join(
        [
            Html('<!doctype html><html lang="en"><meta charset="utf-8">'),
            Html(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
            Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
            Html('<link rel="icon" href="data:,">'),
            tag("title", f"{title} - tenfold"),
            tag("style", Html((here / "style.css").read_text(encoding="utf-8"))),
            tag("main", header, _NO_SCRIPT, links, *sections.values(), footer),
        ]
    )
    scripts = (b"<script>%b</script>" % path.read_bytes() for path in (_plotly(), here / "draw.js"))
    return b"".join([opening.encode(), *scripts, b"</html>"])


def _facts(manifest: Manifest) -> str:
    facts = [
        ("up to " if "targets" in manifest else "") + counted(manifest["data"]["rows"], "row"),
        counted(manifest["data"]["features"], "feature"),
        f"{len(manifest['classes'])} classes"
        if manifest["classes"]
        else manifest["layout"]["task"],
    ]
    if name := manifest["data"]["name"]:
        facts.insert(0, shortened(name, 80))
    if "development" not in manifest:
        facts.append(counted(manifest["splits"]["count"], "outer split"))
    return " \N{MIDDLE DOT} ".join(["tenfold report", *facts])


def _plotly() -> Path:
    """The script inside the package, which is slow to import."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
