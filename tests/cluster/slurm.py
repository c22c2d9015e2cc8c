"""Debian's Slurm on the test's hosts, with a configuration and a munge key of its own."""

import os
import re
import shlex

from tests.service.jobs.rig import until

MEGABYTES = 3000
_CONFIGURATION = """
ClusterName=test
SlurmctldHost={login.name}({login.address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
{task_settings}
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU={per_core}
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
KillWait=10
ReturnToService=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, network, login, nodes, task_settings="TaskPlugin=task/none", smt_nodes=()):
        """Each node has 2 CPUs: one core's threads if it is named in `smt_nodes`, else 2 cores."""
        self._login, self._network, folder = login, network, network.folder / "slurm"
        folder.mkdir()
        text = _CONFIGURATION.format(
            login=login, folder=folder, task_settings=task_settings, per_core=MEGABYTES // 2
        )
        for node in nodes:
            text += f"NodeName={node.name} NodeAddr={node.address} CPUs=2 RealMemory={MEGABYTES}"
            text += " CoresPerSocket=1 ThreadsPerCore=2\n" if node.name in smt_nodes else "\n"
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        network.env["SLURM_CONF"] = str(folder / "slurm.conf")
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        options = (f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items())
        login.start("munged", "--foreground", "--force", *options)
        until((folder / "munge.socket").exists)
        login.start("slurmctld", "-D", "-c")
        for node in nodes:
            node.start("slurmd", "-D", "-N", node.name)
        idle = ["sinfo", "--noheader", "--Node", "--format=%t"]
        until(lambda: login.run(*idle, status=None).stdout.split() == ["idle"] * len(nodes))

    def submit(self, options, *command):
        wrapped = shlex.join(map(str, command))
        options = ["--parsable", "--open-mode=append", *options.split()]
        return self._login.run("sbatch", *options, "--wrap", wrapped).stdout.strip()

    def control(self, *arguments):
        return self._login.run("scontrol", *arguments).stdout

    def state(self, job):
        return re.search(r"JobState=(\w+)", self.control("show", "job", job))[1]

    def wait(self, job):
        """Gives the state in which it ended."""
        until(lambda: self.state(job) not in ("PENDING", "RUNNING", "COMPLETING"), seconds=240)
        return self.state(job)

    def output(self, job):
        return (self._network.exported / f"slurm-{job}.out").read_text()
