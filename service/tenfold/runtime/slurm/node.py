"""What `srun` runs on each node of the allocation: a Ray node, for as long as its input is open."""

import os
import socket
import sys
import threading
from contextlib import suppress

from tenfold.machine import usable_cores

_CHECK_SECONDS = 1


def main(head_node: str) -> None:
    node_name, core_count = os.environ["SLURMD_NODENAME"], usable_cores()
    if node_name == head_node:
        return
    _reply(os.environ["SLURM_LAUNCH_NODE_IPADDR"])
    from tenfold.runtime.ray_embedded import Head, embedded_node  # while the head starts

    if not (words := sys.stdin.readline().split()):
        return
    stopping = threading.Event()
    threading.Thread(target=_set_at_end_of_input, args=[stopping], daemon=True).start()
    head = Head(*words)
    while host := _address_towards(head.address, stopping):
        # A node that the head has taken for dead ends itself, so one that was cut off joins anew.
        with embedded_node(head, core_count, host) as is_alive:
            _reply(f"joined {node_name} {core_count}")
            while not stopping.wait(_CHECK_SECONDS) and is_alive():
                pass


def _reply(message: str) -> None:
    print(f"tenfold-node {message}", flush=True)


def _set_at_end_of_input(event: threading.Event) -> None:
    sys.stdin.read()
    event.set()


def _address_towards(address: str, stopping: threading.Event) -> str | None:
    """This host's, on the network that leads there, once one does. None if it is time to stop."""
    host, _, port = address.rpartition(":")
    while not stopping.is_set():
        with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), 5) as link:
            return str(link.getsockname()[0])
        stopping.wait(_CHECK_SECONDS)
    return None


if __name__ == "__main__":
    main(sys.argv[1])
    os._exit(0)  # Python cannot shut down under a thread that is reading its input.
