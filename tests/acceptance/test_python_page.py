"""The code in docs/python.md."""

import re
from pathlib import Path


def test_the_page_runs_from_top_to_bottom(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert len(names["scores"]) == 4
    assert (
        min(names[name].score(names["X"], names["y"]) for name in ("forest", "boost", "auto")) > 0.4
    )
