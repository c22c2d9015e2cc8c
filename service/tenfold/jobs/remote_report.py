"""A finished job's report, of which only the files that are read are downloaded."""

import pyarrow as pa

from tenfold.jobs.client.client import Client
from tenfold.report.report import Report


class RemoteReport(Report):
    def __init__(self, client: Client, job_id: str) -> None:
        self._client, self._job_id = client, job_id
        super().__init__(client.link(job_id))

    def open(self, name: str) -> pa.NativeFile:
        return pa.BufferReader(self._client.report_file(self._job_id, name))
