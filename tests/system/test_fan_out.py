"""360 tasks read one large input: how often it travels, and how many copies of it there are."""

import math
from collections import Counter
from pathlib import Path

import pytest
from job import wait_until
from launch import DIRECT, PROMPTLY, STAGED, TIMEOUT, program, run, start

FAN_OUT = program("jobs/fan_out")
SIZE = 4 * 2**20 + 1
SOURCES = ["broadcast", "put", "task", "ended-task"]
PLACEMENTS = ["pinned", "free"]
NO_SEGMENT = -1
ON_ONE_AND_FOUR_NODES = pytest.mark.parametrize(
    ("launcher", "ranks"), [("mpirun", 5), ("srun", 13)], indirect=["launcher"]
)


def read(flags, sources=SOURCES, memory="host", size=SIZE, env=None, **how):
    __tracebackhide__ = True
    argv = [FAN_OUT, "read", memory, size, *sources]
    return run(argv, env=flags.environment | (env or {}), **how).succeeded()


class Round:
    """What was reported of one input."""

    def __init__(self, result, source, placement):
        self.name = f"{source}/{placement}"
        self.workers = result.records("worker", round=self.name)
        self.links = result.records("link", round=self.name)
        self.readers = result.records("reader", round=self.name)
        self.host_of = {0: result.records("driver")[0].host}
        self.host_of |= {worker.rank: worker.host for worker in self.workers}
        self.is_a_result = "task" in source
        self.origin = self.workers[0].rank if self.is_a_result else 0
        # The first reader of a finished result fetches it before anyone knows that more will.
        self.spare = int(source == "ended-task")
        assert len(self.readers) == 360

    def copies_by(self, key, links, size=SIZE):
        copies = Counter()
        for link in links:
            copies[key(link)] += link.bytes / size
        return copies

    def check_one_transfer_for_each_node(self):
        hosts, home = set(self.host_of.values()), self.host_of[self.origin]
        crossing = [k for k in self.links if self.host_of[k.source] != self.host_of[k.target]]
        received = self.copies_by(lambda link: self.host_of[link.target], self.links)
        imported = self.copies_by(lambda link: self.host_of[link.target], crossing)
        sent = self.copies_by(lambda link: self.host_of[link.source], crossing)
        reading = {self.host_of[reader.rank] for reader in self.readers}
        told = (self.name, self.links)
        assert sum(max(copies - 1, 0) for copies in received.values()) <= self.spare, told
        assert all(imported[host] >= 1 for host in reading - {home}), told
        assert imported[home] == 0, told
        assert max(sent.values(), default=0) <= math.ceil(math.log2(len(hosts))) + self.spare, told

    def check_one_copy_on_each_node(self):
        extra_charges = extra_copies = 0
        for host in {self.host_of[reader.rank] for reader in self.readers}:
            used = sum(worker.host_bytes for worker in self.workers if worker.host == host)
            is_the_drivers = not self.is_a_result and host == self.host_of[0]
            assert used >= SIZE or is_the_drivers, (self.name, self.workers)
            extra_charges += max(used // SIZE - 1, 0)
            readers = [reader for reader in self.readers if self.host_of[reader.rank] == host]
            views = {(reader.rank, reader.segment) for reader in readers}
            if self.is_a_result:  # its maker may read it before it has moved into a segment
                views.discard((self.origin, NO_SEGMENT))
            # A segment is one copy for all who map it, and a worker's own memory is another.
            copies = {(rank if shm == NO_SEGMENT else None, shm) for rank, shm in views}
            extra_copies += max(len(copies) - 1, 0)
        assert extra_charges <= self.spare, (self.name, self.workers)
        assert extra_copies <= self.spare, (self.name, {str(each) for each in self.readers})


def listed_segments(listing):
    """The id and size of each segment in the text of /proc/sysvipc/shm."""
    rows = [line.split() for line in listing.splitlines() if "shmid" not in line]
    return {(int(row[1]), int(row[3])) for row in rows}


def segments_left(result, launcher):
    """Those that the job's readers saw, and that still exist on some node."""
    seen = {reader.segment for reader in result.records("reader")} - {NO_SEGMENT}
    assert seen
    listing = run(["cat", "/proc/sysvipc/shm"], ranks=launcher.nodes, launcher=launcher)
    existing = listed_segments(listing.succeeded().stdout)
    return {shm for shm, size in existing if shm in seen and size >= SIZE}


@ON_ONE_AND_FOUR_NODES
@pytest.mark.parametrize("source", SOURCES)
def test_each_node_gets_and_holds_one_copy(flags, launcher, ranks, source):
    result = read(flags, [source], ranks=ranks, launcher=launcher)
    assert not result.messages, result
    for placement in PLACEMENTS:
        seen = Round(result, source, placement)
        seen.check_one_transfer_for_each_node()
        seen.check_one_copy_on_each_node()
    assert not segments_left(result, launcher)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_worker_in_the_drivers_process_shares_the_copy(flags, ranks):
    result = read(flags, ranks=ranks, env={"GDRT_SCHEDULER_WORKS": 1})
    for source in SOURCES:
        seen = Round(result, source, "pinned")
        seen.check_one_transfer_for_each_node()
        seen.check_one_copy_on_each_node()


@pytest.mark.parametrize(
    "backend", [STAGED, pytest.param(DIRECT, marks=pytest.mark.long)], ids=lambda b: b.name
)
def test_a_device_object_goes_down_a_tree_of_workers(flags, backend):
    sources, size, n_workers = ["task", "ended-task"], 2**20, 8
    result = read(flags, sources, "device", size, ranks=n_workers + 1, backend=backend)
    for source in sources:
        seen = Round(result, source, "pinned")
        others = {worker.rank for worker in seen.workers} - {seen.origin}
        received = seen.copies_by(lambda link: link.target, seen.links, size)
        assert received == dict.fromkeys(others, 1), seen.name
        sent = seen.copies_by(lambda link: link.source, seen.links, size)
        assert max(sent.values()) <= math.log2(n_workers) + seen.spare, (seen.name, sent)


@ON_ONE_AND_FOUR_NODES
def test_a_killed_job_leaves_no_segment(flags, launcher, ranks):
    argv = [FAN_OUT, "kill", "host", SIZE, "broadcast"]
    with start(argv, ranks=ranks, launcher=launcher, env=flags.environment) as job:
        job.await_output("^ready", timeout=TIMEOUT)
        if launcher.name == "mpirun":  # the listing does show them while they are there
            shm = int(job.await_output(r"segment=(\S+)")[0])
            assert shm in dict(listed_segments(Path("/proc/sysvipc/shm").read_text()))
        flags.raise_flag("go")
        result = job.wait(PROMPTLY)
    assert result.status != 0, result
    assert wait_until(lambda: not segments_left(result, launcher), PROMPTLY)


@pytest.mark.parametrize(
    ("launcher", "ranks", "refusers"),
    [
        ("alone", 1, [0]),
        ("mpirun", 4, [0, 1, 2, 3]),
        ("mpirun", 4, [2]),
        ("srun", 9, range(9)),
        pytest.param("mpirun", 4, [0], marks=pytest.mark.long),
        pytest.param("mpirun", 4, [1], marks=pytest.mark.long),
        pytest.param("srun", 9, [1, 6], marks=pytest.mark.long),
    ],
    indirect=["launcher"],
    ids=["alone", "all", "one", "all-of-four-nodes", "driver", "first", "some-of-four-nodes"],
)
@pytest.mark.parametrize("call", ["shmget", "shmat"])
def test_it_works_without_shared_segments(flags, launcher, ranks, refusers, call):
    result = read(
        flags,
        ranks=ranks,
        launcher=launcher,
        preload=program("jobs/libno_shm.so"),
        rank_env={rank: {"GDRT_TEST_REFUSE": call} for rank in refusers},
        # UCX cannot use these calls either. Its hook on shmat, or MPI's, would replace the stub.
        env={"UCX_TLS": "^sysv", "UCX_MEM_EVENTS": "no", "OMPI_MCA_memory": "^patcher"},
    )
    readers = result.records("reader")
    assert len(readers) == 360 * len(SOURCES) * len(PLACEMENTS)
    if call == "shmat" or len(refusers) == ranks:
        assert {reader.segment for reader in readers if reader.rank in refusers} <= {NO_SEGMENT}
