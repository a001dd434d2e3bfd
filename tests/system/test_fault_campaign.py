"""Seeded faults in real jobs under `gdrt run`: no wrong result, no hang, and nothing left behind.

programs/faults checks every round of its work against a serial answer, and its workers strike
themselves at a seeded step in mid-round. GDRT_TEST_SEED repeats one run.
"""

import os
import random
import re
import signal
import statistics
import time
from dataclasses import dataclass

import pytest
from cluster import ANY_INTERFACE, slurm_cluster
from job import wait_until
from launch import DIRECT, HOST, MPIRUN, SANITIZED, STAGED, TIMEOUT, Backend
from scene import LOSS, Scene, on_login_node, supervised

SHORT_RUNS, LONG_RUNS = 10, 200
LIVENESS_SECONDS = 5 if SANITIZED else 2
NODES = 4
# All that rank 0 can say of a replacement that is stopped before it has been admitted.
NO_HEIR = re.compile(r"no replacement has come for rank (?P<rank>\d+) [^(\n]*\((?P<host>[^)]+)\)")

# The steps at which each can be struck, with about how many of them its workers make in a round.
TABLE_STEPS = {"send": 150, "receive": 30}
WORKLOADS = {
    "join": TABLE_STEPS,
    "broadcast": {"task": 30, "send": 60, "receive": 4},
    "small-map": {"task": 7000, "send": 200},
    "large-map": {"task": 50, "send": 100, "receive": 20},
    "sort": TABLE_STEPS,
    "nested": {"task": 140, "send": 400, "receive": 40},
    "chains": {"task": 240, "send": 500, "receive": 60},
    "group-by": {"send": 120, "receive": 20},
}
TABLES = ("join", "group-by", "sort")

SIGNALS = ("kill", "stop", "freeze")  # a stopped one stays so; a frozen one wakes once expelled
CUTS = ("cut-node", "cut-pair")
# Seven, so that each meets every workload.
FIRST_FAULTS = ("kill", "cut-node", "stop", "cut-pair", "kill", "freeze", "cut-node")
MENDINGS = ("never", "once-expelled", "once-expelled", "at-once")


@dataclass(frozen=True)
class Fault:
    how: str
    step: str
    count: int
    delay: int
    mending: str  # of a cut

    def argument(self):
        return f"{'hold' if self.how in CUTS else self.how},{self.step},{self.count},{self.delay}"


@dataclass(frozen=True)
class Plan:
    seed: int
    workload: str
    faults: tuple
    on_slurm: bool
    ranks: int
    backend: Backend
    is_tight: bool
    scheduler_works: bool

    def __str__(self):
        words = [self.seed, self.workload, "+".join(fault.how for fault in self.faults)]
        words += ["srun" if self.on_slurm else "mpirun", self.backend.name]
        return "-".join(map(str, words + ["tight"] * self.is_tight))

    def only_kills(self):
        return all(fault.how == "kill" for fault in self.faults)

    def arguments(self):
        rows = 4_000 if self.backend != HOST else 250_000 if self.is_tight else 50_000
        return [self.workload, self.seed, rows, *(fault.argument() for fault in self.faults)]

    def environment(self):
        env = {"GDRT_ALLOWED_DEATHS": max(2, len(self.faults))}
        env["GDRT_SCHEDULER_WORKS"] = int(self.scheduler_works)
        if not self.only_kills():  # which must be noticed without it
            env["GDRT_LIVENESS_TIMEOUT"] = LIVENESS_SECONDS
        if self.is_tight:
            env["GDRT_HOST_MEMORY"] = "2MiB"
        if self.on_slurm:
            env["GDRT_INTERFACE"] = "hsn0"
        return env


def draw_fault(dice, how, workload):
    step, per_round = dice.choice(list(WORKLOADS[workload].items()))
    count = dice.randint(1, dice.choice([4, per_round, per_round, 2 * per_round]))
    delay = 0 if how in CUTS else dice.choice([0, 0, dice.randrange(200), dice.randrange(3000)])
    return Fault(how, step, count, delay, dice.choice(MENDINGS) if how in CUTS else "")


def draw_plan(seed):
    dice = random.Random(seed)
    workload = list(WORKLOADS)[seed % len(WORKLOADS)]
    first = FIRST_FAULTS[seed % len(FIRST_FAULTS)]
    if first == "cut-pair" and workload in ("small-map", "broadcast"):
        first = "cut-node"  # two given workers may never have a word with each other
    hows = [first, *dice.choices(SIGNALS, weights=[4, 1, 1], k=dice.choice([0, 0, 1, 2]))]
    dice.shuffle(hows)
    on_slurm = first in CUTS or dice.random() < 0.3
    is_table = workload in TABLES
    backend = dice.choice([STAGED, DIRECT]) if is_table and dice.random() < 0.15 else HOST
    return Plan(
        seed,
        workload,
        tuple(draw_fault(dice, how, workload) for how in hows),
        on_slurm,
        # On Slurm, rank 4 shares rank 0's node, so that a cut leaves a worker.
        ranks=dice.randint(5, 7) if on_slurm else dice.randint(3, 5),
        backend=backend,
        is_tight=is_table and backend == HOST and dice.random() < 0.3,
        scheduler_works=dice.random() < 0.15,
    )


class Links:
    """The network hsn0, whose packets can be dropped unseen. Slurm and MPI use another."""

    def __init__(self, cluster):
        self._cluster, self._mend = cluster, []

    def cut_node(self, node):
        self._mend.append(f"ip link set port{node}-1 master hsn0")
        on_login_node(self._cluster, f"ip link set port{node}-1 nomaster")

    def cut_pair(self, *nodes):
        lines = [f"ip link set port{node}-1 type bridge_slave isolated" for node in nodes]
        self._mend += [f"{line} off" for line in lines]
        on_login_node(self._cluster, "; ".join(f"{line} on" for line in lines))

    def mend(self):
        if self._mend:
            on_login_node(self._cluster, "; ".join(self._mend))
        self._mend = []


class Saboteur:
    """Does the test's part of each fault, and watches for rank 0 to notice it."""

    def __init__(self, plan, scene, job, links):
        self._plan, self._scene, self._job, self._links = plan, scene, job, links
        self._struck = {}  # the victim's record, by the fault's index
        self._cut_hosts = set()
        self._over = set()
        self._n_heirs_missed = 0
        self.losses = []
        self.kills_noticed_after = []

    def is_done(self):
        output = self._job.so_far()
        for victim in output.records("fault"):
            if victim.index not in self._struck and hasattr(victim, "at"):
                self._struck[victim.index] = victim
                self._cut(self._plan.faults[victim.index], victim)
        for loss in list(LOSS.finditer(output.stderr))[len(self.losses) :]:
            self.losses.append(loss[0])
            self._explain(loss)
        for missed in list(NO_HEIR.finditer(output.stderr))[self._n_heirs_missed :]:
            self._n_heirs_missed += 1
            self._explain(missed, among=("stop", "freeze"))
        return len(self._over) == len(self._plan.faults) or output.status is not None

    def _cut(self, fault, victim):
        if fault.how not in CUTS:
            return
        nodes = [int(victim.host.removeprefix("node"))]
        if fault.how == "cut-pair":
            others = [node for node in range(2, NODES + 1) if node not in nodes]
            nodes.append(others[self._plan.seed % len(others)])
            self._links.cut_pair(*nodes)
        else:
            self._links.cut_node(*nodes)
        self._cut_hosts = {f"node{node}" for node in nodes}
        self._scene.flags.raise_flag(f"go.{victim.index}")
        if fault.mending == "at-once":
            time.sleep(LIVENESS_SECONDS / 4)  # the outage itself
            self._links.mend()
            self._over.add(victim.index)

    def _explain(self, loss, among=SIGNALS + CUTS):
        """Puts it down to the earliest fault that can have caused it, a signal before a cut."""
        open_faults = [(self._plan.faults[i], i) for i in self._struck.keys() - self._over]
        for fault, index in sorted(open_faults, key=lambda each: (each[0].how in CUTS, each[1])):
            victim = self._struck[index]
            if fault.how not in among:
                continue
            if fault.how in CUTS and loss["host"] in self._cut_hosts:
                if fault.mending == "once-expelled":
                    self._links.mend()
            elif fault.how in CUTS or int(loss["rank"]) != victim.rank:
                continue
            elif fault.how == "kill":
                self.kills_noticed_after.append(time.monotonic() - victim.at)
            elif fault.how == "freeze":
                self._scene.send(signal.SIGCONT, self._scene.frozen_with(victim.pid))
            self._over.add(index)
            return


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster(nodes=NODES, links=["hsn0"]) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def kills_noticed_after(pytestconfig):
    """Seconds from each SIGKILL until rank 0's line has come through the launcher."""
    seconds = []
    yield seconds
    if seconds:
        plugins = pytestconfig.pluginmanager
        with plugins.get_plugin("capturemanager").global_and_fixture_disabled():
            print(
                f"\n{len(seconds)} killed workers were noticed after a median of "
                f"{statistics.median(seconds):.3f} s, and at most {max(seconds):.3f} s"
            )


def runs():
    if "GDRT_TEST_SEED" in os.environ:
        return [draw_plan(int(os.environ["GDRT_TEST_SEED"]))]
    return [
        pytest.param(draw_plan(seed), marks=[] if seed < SHORT_RUNS else [pytest.mark.long])
        for seed in range(LONG_RUNS)
    ]


@pytest.mark.parametrize("plan", runs(), ids=str)
def test_the_answer_is_right(request, tmp_path, flags, kills_noticed_after, plan):
    launcher = request.getfixturevalue("cluster") if plan.on_slurm else MPIRUN
    links = Links(launcher)
    request.addfinalizer(links.mend)
    prefix = [*(ANY_INTERFACE if plan.on_slurm else []), *supervised(restarts=3)]
    how = {"ranks": plan.ranks, "launcher": launcher, "backend": plan.backend}
    print(repr(plan))
    with (
        Scene(tmp_path, flags, "faults/faults") as scene,
        scene.start(plan.arguments(), prefix, plan.environment(), **how) as job,
    ):
        saboteur = Saboteur(plan, scene, job, links)
        assert wait_until(saboteur.is_done, TIMEOUT), f"a fault went unnoticed: {job.so_far()!r}"
        flags.raise_flag("enough")
        result = job.wait(TIMEOUT).succeeded()
        scene.check_nothing_is_left(result, launcher)

    # A victim's line shows that the driver was waiting for that round, which it has since checked.
    (right,), victims = result.records("right"), result.records("fault")
    assert len(victims) == len(plan.faults), result
    assert all(victim.round < right.rounds for victim in victims), result
    if plan.only_kills():
        # UCX 1.13 aborts a process whose peer dies amid their TCP handshake; see surviving.md.
        aborted_by_ucx = result.stderr.count("Assertion `(req->send.wireup.type ==")
        assert len(LOSS.findall(result.stderr)) == len(victims) + aborted_by_ucx, result
    kills_noticed_after += saboteur.kills_noticed_after
