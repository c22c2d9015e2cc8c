"""Jobs, as the terminal shows them."""

from dataclasses import asdict
from datetime import datetime

from tenfold.jobs.job import Job
from tenfold.score import headline_score, score_caption, score_table
from tenfold.text import aligned
from tenfold_cli.display import print_json, say


def print_job(job: Job, json: bool) -> None:
    if json:
        print_json(asdict(job))
        return
    blocks = [jobs_table([job]), job.error, job.scores and scores_text(job)]
    say("\n\n".join(block for block in blocks if block))


def jobs_table(jobs: list[Job]) -> str:
    rows = [("ID", "STATE", "TASKS", "SUBMITTED", "SCORE", "NAME")]
    for job in jobs:
        submitted = f"{datetime.fromisoformat(job.submitted).astimezone():%Y-%m-%d %H:%M}"
        tasks = f"{job.tasks_done:,}/{job.tasks_total:,}"
        score = headline_score(job.scores) or "-"
        rows.append((job.id, job.state, tasks, submitted, score, " ".join(job.name.split())))
    return "\n".join(aligned(rows, spacing=2))


def scores_text(job: Job) -> str:
    lines = aligned(score_table(job.scores), spacing=3, figures=True)
    return "\n".join([score_caption(job.scores), *(f"  {line}" for line in lines)])
