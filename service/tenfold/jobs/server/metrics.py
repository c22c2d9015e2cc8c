"""The service's figures for Prometheus, read when they are asked for."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import PROCESS_COLLECTOR
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tenfold.jobs.job import STATES
from tenfold.jobs.server.service import JobService
from tenfold.jobs.server.supervisor import Supervisor


@dataclass(frozen=True)
class Metrics:
    service: JobService
    supervisor: Supervisor

    def collect(self) -> Iterator[Metric]:
        totals = {state: counts for state, *counts in self.service.records.totals()}
        jobs = GaugeMetricFamily("tenfold_jobs", "Jobs by state.", labels=["state"])
        done = GaugeMetricFamily("tenfold_tasks_done", "Their finished tasks.", labels=["state"])
        tasks = GaugeMetricFamily("tenfold_tasks", "All their tasks.", labels=["state"])
        for state in STATES:
            for family, count in zip((jobs, done, tasks), totals.get(state, [0] * 3), strict=True):
                family.add_metric([state], count)
        yield from (jobs, done, tasks)
        yield GaugeMetricFamily(
            "tenfold_engine_ready", "1 if tasks can run.", self.supervisor.ready
        )
        yield CounterMetricFamily(
            "tenfold_driver_restarts", "Deaths of the driver.", self.supervisor.restarts
        )
        yield GaugeMetricFamily(
            "tenfold_disk_free_bytes",
            "Free space for the state folder.",
            shutil.disk_usage(self.service.folders.root).free,
        )
        yield from PROCESS_COLLECTOR.collect()
