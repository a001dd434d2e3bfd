"""How data moves, as seen from outside the library: through MPI's profiling interface, at UCX's
entry points, at the system calls beneath them, and in the CUDA emulator's log."""

import re
from collections import Counter
from typing import NamedTuple

import pytest
from launch import BUILD, DIRECT, STAGED, program, run

SPY = program("libspy.so")
RANKS = 4
WORKERS = range(1, RANKS)
MIB = 1 << 20


class Link(NamedTuple):
    source: int
    target: int
    size: int
    transport: str


class Traffic:
    """One run of the traffic program under the spy."""

    def __init__(self, folder, env=None, **how):
        env = {"GDRT_TEST_SPY": folder} | (env or {})
        out = run([program("traffic")], ranks=RANKS, preload=SPY, env=env, **how).succeeded().stdout
        began, ended = map(float, re.search(r"^period (\S+) (\S+)", out, re.M).groups())
        self.links = [
            Link(int(source), int(target), int(size), transport)
            for source, target, size, transport in re.findall(
                r"^link (.) (.) (\d+) (.*)", out, re.M
            )
        ]
        self.staged = sum(map(int, re.findall(r"^staged . (\d+)", out, re.M)))
        self.bulk = sum(link.size for link in self.links)
        self.transports = {link.transport for link in self.links}
        self.ever = [set() for _ in range(RANKS)]
        self.during = [Counter() for _ in range(RANKS)]  # bytes by event, while the work went on
        for rank in range(RANKS):
            for line in (folder / str(rank)).read_text().splitlines():
                when, event, size = line.split()
                self.ever[rank].add(event)
                if began <= float(when) <= ended:
                    self.during[rank].update({event: int(size)})
        assert self.bulk > 20 * MIB

    def total(self, *events):
        return sum(seen[event] for seen in self.during for event in events)


def symbols(library, which):
    listing = run(["nm", "--dynamic", f"--{which}-only", library]).succeeded().stdout
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


def test_the_spy_sees_every_way_in_which_the_library_could_send():
    imported = symbols(BUILD / "lib/libgdrt.so", "undefined")
    sending = re.compile(r"P?MPI_|ucp_(am_send|am_recv_data|tag_|stream_|put|get_nb|atomic)")
    assert {"MPI_Init_thread", "ucp_am_send_nbx"} <= imported
    assert set(filter(sending.match, imported)) <= symbols(SPY, "defined")


def check_rendezvous_between_workers(traffic):
    for rank in range(RANKS):
        assert {"MPI_Init_thread", "MPI_Finalize"} <= traffic.ever[rank]
        assert not [event for event in traffic.during[rank] if event.startswith("MPI_")]
    pairs = {(link.source, link.target) for link in traffic.links}
    assert pairs == {(a, b) for a in WORKERS for b in WORKERS if a != b}
    assert traffic.total("rendezvous-send") == traffic.total("rendezvous-receive") == traffic.bulk
    assert traffic.total("eager-send") < traffic.bulk / 100
    assert not {"rendezvous-send", "rendezvous-receive"} & traffic.ever[0]
    assert sum(traffic.during[0].values()) < traffic.bulk / 100


def test_bulk_data_goes_by_rendezvous_between_workers_without_mpi_or_tcp(tmp_path, backend):
    traffic = Traffic(tmp_path, backend=backend)
    check_rendezvous_between_workers(traffic)
    assert not any("tcp" in transport for transport in traffic.transports)
    assert traffic.total("socket-send") < traffic.bulk / 100
    if traffic.transports == {"cma"}:  # one copy, and so no bounce buffer
        assert traffic.total("cma-read", "cma-write") == traffic.bulk


def test_between_nodes_too(tmp_path, srun):
    traffic = Traffic(tmp_path, launcher=srun)
    check_rendezvous_between_workers(traffic)
    assert traffic.transports == {"tcp"}


@pytest.mark.parametrize(
    ("setting", "lanes"),
    [
        ("UCX_TLS=tcp", {"tcp"}),
        ("UCX_TLS=^cma", {"sysv", "posix", "tcp"}),
        ("UCX_RNDV_SCHEME=put_zcopy", {"cma"}),
        ("UCX_RNDV_SCHEME=get_zcopy", {"cma"}),
    ],
)
def test_the_report_names_the_transport_that_carried_the_bytes(tmp_path, setting, lanes):
    traffic = Traffic(tmp_path, env=dict([setting.split("=")]))
    check_rendezvous_between_workers(traffic)
    (transport,) = traffic.transports
    assert (transport == "tcp") == (traffic.total("socket-send") >= traffic.bulk)
    assert (transport == "cma") == (traffic.total("cma-read", "cma-write") >= traffic.bulk)
    assert transport in lanes


def cuda_calls(folder):
    """The emulator's log of each rank that has called CUDA."""
    logs = [path.read_text() for path in folder.iterdir()]
    return {re.search(r"^rank (\S+)", log, re.M)[1]: log for log in logs}


@pytest.mark.parametrize("backend", [STAGED, DIRECT], ids=lambda backend: backend.name)
def test_a_scheduler_makes_no_cuda_call_and_a_worker_one_context(tmp_path, backend):
    env = {"CUDA_EMULATOR_CALL_LOG": tmp_path}
    argv = [BUILD / "benchmarks/gdrt-bench", "merge", "-c", "10_000", "--runs", "1"]
    run(argv, ranks=RANKS, backend=backend.with_gpus(RANKS - 1), env=env).succeeded()
    logs = cuda_calls(tmp_path)
    assert set(logs) == {str(rank) for rank in WORKERS}
    contexts = [re.findall(r"^context (\S+)", log, re.M) for log in logs.values()]
    assert [len(gpus) for gpus in contexts] == [1] * len(WORKERS)
    assert len({gpus[0] for gpus in contexts}) == len(WORKERS)


@pytest.mark.parametrize(
    ("backend", "rank_env", "is_direct"),
    [(DIRECT, {}, True), (STAGED, {}, False), (DIRECT, {2: {"GDRT_DEVICE_DIRECT": "no"}}, False)],
    ids=["cuda-aware-ucx", "plain-ucx", "switched-off-on-one-rank"],
)
def test_device_memory_goes_straight_to_a_ucx_that_can_move_it(
    tmp_path, backend, rank_env, is_direct
):
    calls = tmp_path / "calls"
    traffic = Traffic(
        tmp_path, backend=backend, rank_env=rank_env, env={"CUDA_EMULATOR_CALL_LOG": calls}
    )
    assert traffic.staged == (0 if is_direct else 2 * traffic.bulk)
    for rank in WORKERS:
        log = cuda_calls(calls)[str(rank)]
        counts = re.findall(r"^device_(?:sends|receives) [1-9]", log, re.M)
        assert len(counts) == (2 if is_direct else 0)
