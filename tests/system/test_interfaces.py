"""Which interface carries the data, by the kernel's byte counters on the test Slurm's nodes."""

import contextlib
import re
import sys

import pytest
from cluster import ANY_INTERFACE, bytes_received, login_node, on_every_node, on_node, slurm_cluster
from launch import BUILD, PROMPTLY, run

FABRICS = ("hsn0", "hsn1", "ib0")
MANAGEMENT = "mini0"  # which Slurm and MPI use
PER_WORKER = 8 << 20
SHUFFLE = [BUILD / "benchmarks/gdrt-bench", "shuffle", "--bytes", PER_WORKER, "--runs", 1, "--json"]
APART = {"GDRT_INTERFACE": "hsn0", "GDRT_SCHEDULER_INTERFACE": MANAGEMENT}


@pytest.fixture(scope="module")
def cluster():
    """Every node also has a docker0, with the same address as on all the others."""
    with slurm_cluster(nodes=3, links=FABRICS) as launcher:
        on_every_node(
            launcher,
            "ip link add docker0 up type bridge && ip addr add 172.17.0.1/16 dev docker0 && "
            "ip link add inside up master docker0 type veth peer name outside && "
            "ip link set outside up",
        )
        yield launcher.with_options("--cpus-per-task=1")


@contextlib.contextmanager
def down(cluster, *interfaces, nodes=(1, 2, 3)):
    def switch(state):
        for node in nodes:
            on_node(cluster, node, " && ".join(f"ip link set {i} {state}" for i in interfaces))

    switch("down")
    try:
        yield
    finally:
        switch("up")


def shuffle(cluster, ranks=3, prefix=ANY_INTERFACE, warning=None, **how):
    """The bytes that a checked shuffle adds to each interface."""
    before = bytes_received(cluster)
    result = run([*prefix, *SHUFFLE], ranks=ranks, launcher=cluster, **how)
    assert result.json()["verified"], result
    assert [warning in line for line in result.messages] == [True] * bool(warning), result
    return {name: count - before[name] for name, count in bytes_received(cluster).items()}


def ucx_reads_routes():
    library = re.search(r"libucp\S* => (\S+)", run(["ldd", SHUFFLE[0]]).succeeded().stdout)[1]
    ask = "import ctypes, sys; f = ctypes.CDLL(sys.argv[1]).ucp_get_version_string; "
    ask += "f.restype = ctypes.c_char_p; print(f().decode())"
    version = run([sys.executable, "-c", ask, library]).succeeded().stdout
    return tuple(map(int, version.split(".")[:2])) >= (1, 20)


def carriers(traffic):
    """The interfaces between nodes that carried more than control messages."""
    return {name for name, count in traffic.items() if name != "lo" and count > PER_WORKER / 16}


def test_a_fabric_is_preferred_to_the_management_network(cluster):
    with down(cluster, "hsn0", "hsn1"):
        assert carriers(shuffle(cluster)) == {"ib0"}


def test_with_the_fabrics_down_data_takes_what_is_left_and_never_the_bridge(cluster):
    with down(cluster, *FABRICS):
        assert carriers(shuffle(cluster)) == {MANAGEMENT}


def test_a_fabric_that_is_down_on_one_node_is_left_by_all(cluster):
    with down(cluster, "ib0"), down(cluster, "hsn0", nodes=[2]):
        assert carriers(shuffle(cluster, warning="hsn0 is not used")) == {"hsn1"}


def test_a_worker_with_no_fabric_still_takes_part(cluster):
    with down(cluster, *FABRICS, nodes=[2]):
        assert carriers(shuffle(cluster, warning="hsn0 is not used")) == {MANAGEMENT}


@pytest.mark.parametrize("named", [None, "hsn0,hsn1"])
def test_workers_on_different_networks_reach_each_other(cluster, named):
    with down(cluster, "ib0"):
        used = carriers(shuffle(cluster.on_nodes(2), ranks=5, env={"GDRT_INTERFACE": named}))
    # A UCX that reads routes needs both open on every rank, and then picks one itself.
    assert used == {"hsn0", "hsn1"} or (ucx_reads_routes() and used in ({"hsn0"}, {"hsn1"}))


@pytest.mark.parametrize("name", ["hsn1", "ib0", MANAGEMENT])
def test_a_named_interface_carries_the_data(cluster, name):
    assert carriers(shuffle(cluster, env={"GDRT_INTERFACE": name})) == {name}


def test_the_users_ucx_devices_win(cluster):
    prefix = ["env", "UCX_NET_DEVICES=ib0"]
    assert carriers(shuffle(cluster, prefix=prefix, env={"GDRT_INTERFACE": "hsn0"})) == {"ib0"}


def test_a_named_interface_that_is_down_is_an_error(cluster):
    with down(cluster, "hsn0", nodes=[2]):
        argv, env = [*ANY_INTERFACE, *SHUFFLE], {"GDRT_INTERFACE": "hsn0"}
        result = run(argv, ranks=3, launcher=cluster, env=env, timeout=PROMPTLY)
    (message,) = result.messages
    assert result.status > 0 and "rank 1 (node2)" in message and "it is down" in message
    assert "hsn1" in message


def test_a_job_on_one_node_uses_no_network(cluster):
    traffic = shuffle(cluster.on_nodes(1), env={"UCX_TLS": "tcp"})
    assert traffic["lo"] > PER_WORKER and not carriers(traffic)


def test_a_machine_with_no_interface_needs_none(cluster):
    prepare = 'mount -t sysfs sysfs /sys && ip link set lo up && exec "$@"'
    argv = [*ANY_INTERFACE, "unshare", "--net", "--mount", "sh", "-c", prepare, "sh"]
    launcher = login_node(cluster)
    assert run([*argv, *SHUFFLE], launcher=launcher).succeeded_quietly().json()["verified"]
    (rank,) = run([*argv, BUILD / "bin/gdrt", "plan", "--json"], launcher=launcher).json()["ranks"]
    assert rank["nic"] is None


def test_gdrt_plan_shows_the_detour_that_a_job_takes(cluster):
    argv = [*ANY_INTERFACE, BUILD / "bin/gdrt", "plan", "--json"]
    with down(cluster, "ib0"), down(cluster, "hsn0", nodes=[2]):
        plan = run(argv, ranks=3, launcher=cluster).json()
    assert [rank["nic"] for rank in plan["ranks"]] == ["hsn1"] * 3
    assert ["hsn0 is not used" in warning for warning in plan["warnings"]] == [True]


@pytest.mark.parametrize(
    ("ranks", "scheduler_works"),
    [(3, 0), (6, 0), (3, 1)],
    ids=["on-its-own-node", "beside-a-worker", "with-a-worker"],
)
def test_data_keeps_off_the_schedulers_interface(cluster, ranks, scheduler_works):
    env = APART | {"GDRT_SCHEDULER_WORKS": scheduler_works}
    assert carriers(shuffle(cluster, ranks, env=env)) == {"hsn0"}


def test_the_scheduler_really_uses_its_own(cluster):
    traffic = shuffle(cluster, env=APART | {"GDRT_SCHEDULER_INTERFACE": "ib0"})
    assert carriers(traffic) == {"hsn0"} and traffic["ib0"] > traffic["hsn1"] + 5000, traffic


@pytest.mark.parametrize("env", [APART, {}], ids=["named", "found"])
def test_the_schedulers_node_need_not_be_on_the_workers_network(cluster, env):
    with down(cluster, *FABRICS, nodes=[1]):
        assert carriers(shuffle(cluster, env=env)) == {"hsn0"}
