"""The job service on a three-node cluster on loopback: latency, load and memory."""

import hashlib
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tenfold import Client
from tests.benchmarks.harness import heading, row, seconds
from tests.service.jobs import rig

CORES_PER_NODE = 2


def main(scale=1.0):
    heading("The job service", "Measurement", "Result")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = rig.environment(folder)
        with (
            rig.Cluster(env, CORES_PER_NODE, object_store=2**30) as cluster,
            rig.Service(env, "--ray", cluster.address) as service,
        ):
            job = first_task(service, folder)
            status(service, job)
            many_jobs(service, folder, max(2, round(100 * scale)))
            upload(service, int(2e9 * scale))
            copies(service, cluster, folder, max(200_000, round(2_000_000 * scale)))


def first_task(service, folder):
    """From the start of the command to the first fit on a worker."""
    gate, taken = rig.Gate(service.env), []
    with ThreadPoolExecutor(1) as pool:
        for seed in range(7):
            plan = rig.write_plan(folder, rig.gated(), seed)
            gate.reset()
            start, submitting = time.perf_counter(), pool.submit(service.cli, "submit", plan)
            rig.until(gate.fits)
            taken.append(time.perf_counter() - start)
            job = service.client.wait(submitting.result().stdout.strip())
    row("`submit` to first task, warm", seconds(statistics.median(taken[2:])))
    return job


def status(service, job):
    taken = []
    for _ in range(7):
        start = time.perf_counter()
        service.cli("status", job.id)
        taken.append(time.perf_counter() - start)
    row("`status`, whole command", seconds(statistics.median(taken)))


def many_jobs(service, folder, count):
    def is_right(seed):
        with Client(service.url, service.token) as client:
            job = client.wait(client.submit(rig.write_plan(folder, seed=seed)))
            client.fetch(job, folder / job.id)
        truth = pq.read_table(folder / job.id / "predictions.parquet")["truth"]
        given = pa.csv.read_csv(folder / f"table-{seed}.csv")["y"]
        return set(truth.to_pylist()) == set(given.to_pylist())

    start = time.perf_counter()
    with ThreadPoolExecutor(10) as pool:
        right = sum(pool.map(is_right, range(100, 100 + count)))
    result = f"{right} right reports in {seconds(time.perf_counter() - start)}"
    row(f"{count} small jobs from 10 clients", result)


def upload(service, size):
    piece, hasher = os.urandom(2**20), hashlib.sha256()
    pieces = [piece] * (size >> 20)
    for piece in pieces:
        hasher.update(piece)
    server = psutil.Process(service.process.pid)
    before = peak = server.memory_info().rss
    path, headers = f"/v1/uploads/{hasher.hexdigest()}", {"Content-Length": str(len(pieces) << 20)}
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(service.http.put, path, content=iter(pieces), headers=headers)
        while not sending.done():
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.01)
    sending.result().raise_for_status()
    added = f"{(peak - before) / 1e6:.0f} MB"
    row(f"Memory added by a {size / 1e9:g} GB upload", added)
    service.client.clean()


def copies(service, cluster, folder, rows):
    """Every worker is held inside a fit on a few rows. A page that they share counts once."""
    x = np.random.default_rng(0).random((21, rows))
    pq.write_table(pa.table(list(x), [*"abcdefghijklmnopqrst", "y"]), folder / "large.parquet")
    models = rig.gated() + "max_train_rows = 1000\n"
    gate = rig.Gate(service.env)
    gate.reset(allow=0)
    job = service.client.submit(rig.write_plan(folder, models, data="large.parquet"))
    workers = gate.held(2 * CORES_PER_NODE)
    shared = max(_shared_bytes(rig.family(node)) for node in cluster.nodes)
    private = max(worker.memory_full_info().uss for worker in workers)
    service.client.cancel(job)
    gate.open()
    what = f"Copies of {x.nbytes / 1e6:.0f} MB of data on a node with {CORES_PER_NODE} workers"
    own = f"a worker's own memory, libraries included, is {private / 1e6:.0f} MB"
    row(what, f"{shared / x.nbytes:.2f} shared; {own}")


def _shared_bytes(processes):
    regions = (region for process in processes for region in process.memory_maps())
    return sum(region.pss for region in regions if "plasma" in region.path)


if __name__ == "__main__":
    main()
