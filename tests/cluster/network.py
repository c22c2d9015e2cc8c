"""Hosts of the test's own, on a bridge that leads nowhere. It takes root.

Each has its own network, name, processes, temporary folder and shared memory. Each also mounts the
shared folder through a FUSE process of its own, so that no lock or memory map reaches another host,
as on NFS with `nolock` or Lustre with `localflock`.
"""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.service.jobs import rig

LIFE_SECONDS = 900
PROGRAMS = ("bindfs", "ip", "munged", "nsenter", "ps", "sbatch", "slurmctld", "slurmd", "tc")
_SETUP = """
hostname "$1"
mount -t tmpfs none /var/tmp
mount -t tmpfs -o size=1g none /dev/shm
mount --bind "$2/hosts-$1" /etc/hosts
mount --bind "$2/nsswitch.conf" /etc/nsswitch.conf
bindfs "$2/exported" "$2/shared"
ip link set lo up
echo up
exec 3<&0
timeout "$3" cat <&3 &
wait
"""
_NAMESPACES = ["--net", "--uts", "--mount", "--pid"]


class Host:
    """It ends, with all that runs on it, when the test's process does or its time is up."""

    def __init__(self, network, name):
        self.name, self.address, self._network = name, network.addresses[name], network
        # On Debian, a host's own name is loopback.
        addresses = network.addresses | {name: "127.0.1.1", "localhost": "127.0.0.1"}
        lines = (f"{address} {known}\n" for known, address in addresses.items())
        (network.folder / f"hosts-{name}").write_text("".join(lines))
        unshare = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
        self._unshare = subprocess.Popen(
            [*unshare, "sh", "-ec", _SETUP, "sh", name, network.folder, str(LIFE_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert self._unshare.stdout.readline() == b"up\n"
        (self.init,) = psutil.Process(self._unshare.pid).children()
        self._started = []

    def _command(self, arguments):
        entering = ["nsenter", "--target", self.init.pid, *_NAMESPACES, "env", "-C"]
        return list(map(str, [*entering, self._network.shared, *arguments]))

    def run(self, *arguments, status=0, env=None):
        done = subprocess.run(
            self._command(arguments),
            env=self._network.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def start(self, *arguments, env=None):
        """What it prints is in the process's `log`."""
        log = self._network.folder / f"{self.name}-{len(self._started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                self._command(arguments),
                env=self._network.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self._started.append(process)
        return process

    def processes(self):
        """Their command lines."""
        listed = self.run("ps", "-eww", "-o", "stat=,args=").stdout.splitlines()
        return [line.split(None, 1)[1] for line in listed if not line.startswith("Z")]

    def temporary_files(self):
        return [path.name for path in Path(f"/proc/{self.init.pid}/root/var/tmp").iterdir()]

    def attempts_to_leave(self):
        """There is no route but to the bridge, and the kernel counts each look for another."""
        names, values = Path(f"/proc/{self.init.pid}/net/snmp").read_text().splitlines()[:2]
        ipv6 = Path(f"/proc/{self.init.pid}/net/snmp6")
        found = re.findall(r"Ip6OutNoRoutes\s+(\d+)", ipv6.read_text() if ipv6.exists() else "")
        return int(values.split()[names.split().index("OutNoRoutes")]) + sum(map(int, found))

    def power_off(self):
        with suppress(psutil.NoSuchProcess):
            self.init.kill()
        for process in (*self._started, self._unshare):
            process.wait(60)


class Network:
    def __init__(self, folder, names):
        self.folder, self.shared, self.exported = folder, folder / "shared", folder / "exported"
        self.addresses = {name: f"10.77.0.{i}" for i, name in enumerate([*names, "switch"], 1)}
        for made in (self.shared, self.exported):
            made.mkdir()
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        plain = {k: v for k, v in rig.environment(folder).items() if not k.startswith("RAY_")}
        self.env = plain | {"TENFOLD_HOME": str(self.shared / "home"), "TMPDIR": "/var/tmp"}
        self.hosts = {}

    def __enter__(self):
        missing = [program for program in PROGRAMS if not shutil.which(program)]
        assert not missing, f"These tests need {missing}: .ci/run lists the packages."
        assert os.geteuid() == 0, "These tests need root, to make hosts of their own."
        self._switch = Host(self, "switch")
        self._switch.run("sh", "-ec", "ip link add bridge0 type bridge; ip link set bridge0 up")
        for name in self.addresses.keys() - {"switch"}:
            host = self.hosts[name] = Host(self, name)
            ends = f"{name} netns {self._switch.init.pid} type veth peer eth0 netns {host.init.pid}"
            subprocess.run(["ip", "link", "add", *ends.split()], check=True)
            host.run("sh", "-ec", f"ip addr add {host.address}/24 dev eth0; ip link set eth0 up")
            self.heal(host)
        return self

    def __exit__(self, *_):
        for host in (*self.hosts.values(), self._switch):
            host.power_off()

    def cut(self, host):
        """Packets vanish, and neither end is told."""
        self._switch.run("ip", "link", "set", host.name, "nomaster")

    def heal(self, host):
        self._switch.run("ip", "link", "set", host.name, "master", "bridge0", "up")

    def slow_down(self, host, rate):
        shaping = ["root", "tbf", "rate", rate, "burst", "8kb", "latency", "400ms"]
        self._switch.run("tc", "qdisc", "add", "dev", host.name, *shaping)
        host.run("tc", "qdisc", "add", "dev", "eth0", *shaping)

    def attempts_to_leave(self):
        alive = (host for host in self.hosts.values() if rig.alive(host.init))
        return {host.name: count for host in alive if (count := host.attempts_to_leave())}
