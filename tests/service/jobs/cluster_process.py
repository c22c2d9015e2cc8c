"""Holds a `cluster_utils.Cluster` for `rig.Cluster`: a line of JSON in, a line of JSON out."""

import json
import os
import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

QUICK_TO_NOTICE_DEATH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_failure_threshold": 3,
    "gcs_rpc_server_reconnect_timeout_s": 5,
}


def raylet(node):
    return node.all_processes["raylet"][0].process.pid


def add(cores):
    return raylet(cluster.add_node(num_cpus=cores, memory=2 * 10**9, object_store_memory=STORE))


def remove(pid):
    (node,) = (node for node in cluster.worker_nodes if raylet(node) == pid)
    cluster.remove_node(node, allow_graceful=False)


def kill_head():
    cluster.remove_node(cluster.head_node, allow_graceful=False)


def requested_cores():
    """What an autoscaler would see."""
    request = cluster.head_node.get_gcs_client().internal_kv_get(
        b"autoscaler_resource_request", None
    )
    return len(json.loads(request or "[]"))


if __name__ == "__main__":
    replies, sys.stdout = os.fdopen(os.dup(1), "w"), sys.stderr
    os.dup2(2, 1)
    PORT, STORE = map(int, sys.argv[1:])
    # The API server probes cloud metadata addresses and posts a usage report.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    head = {"num_cpus": 0, "gcs_server_port": PORT, "object_store_memory": STORE}
    cluster = Cluster(True, head_node_args=head | {"_system_config": QUICK_TO_NOTICE_DEATH})
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), file=replies, flush=True)
