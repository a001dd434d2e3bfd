"""Starting a test Slurm, and looking after its nodes."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections import Counter

import pytest
from launch import MINI_SLURM, Launcher, has_open_mpi

# In front of a command: the test Slurm sets this variable, which would leave libgdrt no choice.
ANY_INTERFACE = ["env", "-u", "UCX_NET_DEVICES"]


class LoginNode(Launcher):
    """Runs a command on the cluster's login node, outside any job."""

    def leaves_cores_spare(self):
        return False

    def command(self, ranks):
        assert ranks == 1
        return []


def login_node(cluster):
    return LoginNode(cluster.name, slurm_dir=cluster.slurm_dir)


@contextlib.contextmanager
def slurm_cluster(nodes=4, gpus=4, links=()):
    """A launcher for a new cluster. Each node has the interface mini0, and those in `links`."""
    if not has_open_mpi():
        pytest.skip("the test Slurm starts ranks by PMIx, which this MPI does not speak")
    check = subprocess.run([MINI_SLURM, "check"], capture_output=True, text=True, timeout=60)
    if check.returncode != 0:
        pytest.skip(f"no test Slurm: {check.stderr.strip()}")
    # Not tmp_path, which can be too long for the sockets that this folder holds.
    with tempfile.TemporaryDirectory(prefix="gdrt-slurm-") as folder:
        env = os.environ | {
            "MINI_SLURM_DIR": folder,
            "MINI_SLURM_OWNER": str(os.getpid()),
            "MINI_SLURM_NODES": str(nodes),
            "MINI_SLURM_GPUS": str(gpus),
            "MINI_SLURM_LINKS": " ".join(links),
        }
        try:
            subprocess.run([MINI_SLURM, "up"], env=env, check=True, timeout=120)
            yield Launcher("srun", slurm_dir=folder, nodes=nodes)
        finally:
            subprocess.run([MINI_SLURM, "down"], env=env, check=True, timeout=120)


def on_node(cluster, node, line):
    """The output of a shell line on a node, numbered from 1."""
    command = [*cluster.entry(), MINI_SLURM, "ssh", f"node{node}", line]
    env = os.environ | cluster.environment()
    return subprocess.check_output(command, env=env, text=True, timeout=60)


def on_every_node(cluster, line):
    return [on_node(cluster, node + 1, line) for node in range(cluster.nodes)]


def bytes_received(cluster):
    """On each interface, by all the nodes together, since the cluster started."""
    counts = Counter()
    for table in on_every_node(cluster, "cat /proc/net/dev"):
        for name, count in re.findall(r"^ *(\w+): *(\d+)", table, re.MULTILINE):
            counts[name] += int(count)
    return counts
