"""Timing whole commands, and printing Markdown tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import tenfold
from tenfold.plan.writing import plan_as_toml
from tests.running import COMMAND

ROOT = Path(__file__).parents[2]
BY_FOLD = {"method": "column", "column": "fold"}


@dataclass
class Timing:
    seconds: float
    output: str
    memory: int
    """The peak of all its processes together, with shared pages counted once."""


def timed(*command, watch_memory=False, **environment):
    """With an empty state folder, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+") as errors:
        options = {"cwd": ROOT, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
        environment = os.environ | {"TENFOLD_HOME": home} | environment
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed copy has its bytecode.
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), env=environment, **options)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.2)
        output = process.communicate()[0]
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed: {errors.read()[-3000:]}")
    return Timing(seconds, output, peak)


def median_of(repeats, measure):
    return sorted((measure() for _ in range(repeats)), key=lambda t: t.seconds)[repeats // 2]


@dataclass
class Job:
    """A table and a plan, in a folder."""

    folder: Path

    def run(self, *options, repeats=1, **settings):
        command = COMMAND, "run", self.folder / "plan.toml", "--out", self.folder / "report"

        def once():
            shutil.rmtree(self.folder / "report", ignore_errors=True)
            return timed(*command, *options, **settings)

        return median_of(repeats, once)

    def check(self):
        return json.loads(timed(COMMAND, "check", self.folder / "plan.toml", "--json").output)

    def report(self):
        return tenfold.Report(self.folder / "report")

    def score(self, metric):
        """The first model's."""
        return next(
            r["estimate"] for r in self.report().summary.to_pylist() if r["metric"] == metric
        )

    def peer(self, module, *arguments, python=sys.executable, **environment):
        """Runs one of the peers' scripts, which prints its score last."""
        script = Path(__file__).parent / "peers" / module
        program = "Rscript" if script.suffix == ".R" else python
        timing = timed(program, script, self.folder, *arguments, **environment)
        return timing.seconds, float(timing.output.split()[-1])


@contextmanager
def job(x, y, models, folds=5, data=None, columns=None, for_peers=True, **sections):
    """Tenfold reads Parquet. Peers get the same numbers as raw doubles, which is quicker still."""
    with tempfile.TemporaryDirectory() as name:
        folder, fold = Path(name), np.random.default_rng(0).permutation(len(y)) % folds
        targets = {"y": y} if y.ndim == 1 else {f"y{j}": column for j, column in enumerate(y.T)}
        table = {f"x{j}": column for j, column in enumerate(x.T)} | (columns or {}) | targets
        plan = {"outer": BY_FOLD, "importance": {"repeats": 0}} | sections
        if plan["outer"] == BY_FOLD:
            table["fold"] = fold
        pq.write_table(pa.table(table), folder / "table.parquet", use_dictionary=False)
        task = "classification" if y.dtype.kind == "i" else "regression"
        keys = {"path": "table.parquet", "target": "y" if y.ndim == 1 else "y*", "task": task}
        plan |= {"data": keys | (data or {}), "models": models}
        (folder / "plan.toml").write_text(plan_as_toml(plan, "A benchmark"))
        if for_peers:
            first = y if y.ndim == 1 else y[:, 0]
            np.concatenate([x.shape, fold, first, x.T.ravel()]).tofile(folder / "table.f64")
            y.T.astype(float).tofile(folder / "targets.f64")
        yield Job(folder)


def heading(title, *columns):
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value):
    return f"{value:.3g} s" if value < 1000 else f"{value:,.0f} s"


def ratio(value, target=None):
    missed = f" (**short of {target}x**)" if target and value < target else ""
    return f"{value:.1f}x{missed}"
