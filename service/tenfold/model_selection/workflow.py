"""A workflow is a generator. It yields tasks and other workflows, which may all run at once, and
is sent their results in the same order. It knows nothing of where or when they run.
"""

from collections.abc import Generator, Sequence
from typing import Any

from tenfold_workers.tasks.results import Failure
from tenfold_workers.tasks.specs import Task

type Workflow[Value] = Generator[Sequence[Task[Any] | Workflow[Any]], list[Any], Value]


def run_tasks[Value](tasks: Sequence[Task[Value]]) -> Workflow[list[Value | Failure]]:
    return (yield tasks)


def gather[Value](workflows: Sequence[Workflow[Value]]) -> Workflow[list[Value]]:
    return (yield workflows)
