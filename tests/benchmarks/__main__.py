"""Runs the benchmarks named on the command line, or all of them, and prints Markdown tables."""

import os
import subprocess
import sys
import tempfile

from tests.benchmarks.harness import ROOT, job
from tests.benchmarks.tables import in_classes
from tests.running import friedman

NAMES = [
    *("permutations", "many_targets", "compact_columns", "simulated_cluster", "sweeps", "racing"),
    *("boosting", "one_forest", "small_jobs", "scale", "breadth", "service", "contributions"),
    *("ecosystem", "accuracy", "coverage", "detection"),
]

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {' '.join(NAMES)}")
learners = [{"learner": name} for name in ("forest", "boost", "knn", "lasso", "cart")]
for table in (friedman(2000), in_classes(*friedman(300))):
    with job(*table, learners, importance={}) as compiling:
        compiling.run()
failed = []
for name in sys.argv[1:] or NAMES:
    with tempfile.TemporaryDirectory() as home:
        code = f"from tests.benchmarks.{name} import main; main()"
        environment = os.environ | {"TENFOLD_HOME": home, "ORT_DISABLE_TELEMETRY": "1"}
        if subprocess.call([sys.executable, "-c", code], cwd=ROOT, env=environment):
            failed.append(name)
if failed:
    sys.exit(f"These benchmarks failed: {' '.join(failed)}")
