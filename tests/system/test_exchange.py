"""Collective exchanges and record routing, in an MPI program that checks every byte."""

import math
from collections import Counter, defaultdict

import pytest
from job import wait_until
from launch import DIRECT, HOST, MPIRUN, PROMPTLY, REAL_GPU, STAGED, TIMEOUT, program, run, start

CASES = program("exchange/exchange-cases")
MOVING_DATA = ["steps", "routes"]
SUITES = [*MOVING_DATA, "groups", "progress", "failures", "misuse", "endings"]


def by_name(backend):
    return backend.name


def long(value):
    return pytest.param(value, marks=pytest.mark.long)


def check(*suites, timeout=TIMEOUT, **how):
    __tracebackhide__ = True
    result = run([CASES, *suites], timeout=timeout, **how).succeeded_quietly()
    assert {case.suite for case in result.records("case")} == set(suites), result
    return result


def suites_for(backend):
    return SUITES + (["streams"] if backend.device == "cuda" else [])


def test_three_ranks(backend):
    check(*suites_for(backend), ranks=3, backend=backend)


@pytest.mark.parametrize("backend", [HOST, STAGED, REAL_GPU], ids=by_name)
def test_one_rank(backend):
    check(*suites_for(backend), launcher=MPIRUN, backend=backend, check_leaks=True)


@pytest.mark.parametrize("ranks", [2, 5])
def test_other_numbers_of_ranks(ranks):
    check(*SUITES, ranks=ranks)


def test_eight_ranks():
    check("steps", "failures", ranks=8)


def test_over_tcp():
    check(*MOVING_DATA, "failures", "endings", ranks=3, env={"UCX_TLS": "tcp"})


def test_between_nodes(srun):
    check(*MOVING_DATA, "progress", "failures", "endings", ranks=5, launcher=srun)


@pytest.mark.long
def test_one_rank_stages_what_the_others_could_send_directly():
    check("steps", ranks=3, backend=DIRECT, rank_env={1: {"GDRT_DEVICE_DIRECT": "no"}})


@pytest.mark.long
@pytest.mark.parametrize("ranks", [2, 5, 8])
def test_a_campaign(backend, ranks):
    env = {"GDRT_TEST_ROUNDS": 20}
    check(*suites_for(backend), ranks=ranks, backend=backend, env=env, timeout=1200)


@pytest.mark.long
@pytest.mark.parametrize(
    "setting",
    [
        "UCX_TLS=^cma",
        "UCX_RNDV_SCHEME=put_zcopy",
        "UCX_RNDV_SCHEME=get_zcopy",
        "GDRT_SIMD=portable",
        "GDRT_POOL=off",
    ],
)
def test_settings_do_not_change_the_results(setting):
    check(*SUITES, ranks=3, env=dict([setting.split("=")]), check_leaks=True, timeout=1200)


@pytest.mark.long
def test_a_piece_of_over_2_gib(backend):
    check("largest", ranks=2, backend=backend, timeout=600)


@pytest.mark.long
def test_a_piece_of_over_2_gib_over_tcp():
    check("largest", ranks=2, env={"UCX_TLS": "tcp"}, timeout=600)


def kill_in_a_step(victim, **how):
    __tracebackhide__ = True
    with start([CASES, "death"], ranks=4, env={"GDRT_TEST_VICTIM": victim}, **how) as job:
        job.await_output("dying", timeout=TIMEOUT)
        result = job.wait(PROMPTLY)
        assert wait_until(lambda: not job.processes(), PROMPTLY), "a rank has outlived the job"
    assert result.status != 0 and not result.records("survivor", lost=0), result
    return result


@pytest.mark.parametrize("backend", [HOST, long(STAGED), long(DIRECT)], ids=by_name)
def test_a_rank_killed_in_a_step_ends_the_job(backend):
    kill_in_a_step(2, backend=backend)


@pytest.mark.parametrize("victim", [2, long(0)])
def test_survivors_that_the_launcher_spares_are_told_of_the_loss(srun, victim):
    result = kill_in_a_step(victim, launcher=srun)
    assert result.records("survivor", lost=1), result
    assert any(f"lost: rank {victim} " in line for line in result.messages), result


WATCHED_RANKS = 7
MEMBERS = range(1, WATCHED_RANKS)  # of the exchange; rank 0 only schedules
CENSUS_MESSAGES = math.ceil(math.log2(len(MEMBERS)))
STEP_PERIODS = ["small", "large", "empty", "one-pair", "routes", "pinned", "half-pinned"]


class Watch:
    """What the spy saw on each rank, in each period of the `watched` suite."""

    def __init__(self, folder, backend):
        self.backend = backend
        env = {"GDRT_TEST_SPY": folder}
        how = {"ranks": WATCHED_RANKS, "backend": backend, "preload": program("libspy.so")}
        result = check("watched", env=env, **how)
        self.periods = {(each.name, each.rank): each for each in result.records("period")}
        self.calls, self.bytes = defaultdict(Counter), defaultdict(Counter)
        for rank in range(WATCHED_RANKS):
            for line in (folder / str(rank)).read_text().splitlines():
                when, event, size = line.split()
                for period in self._periods_at(float(when), event, rank):
                    self.calls[period, rank][event] += 1
                    self.bytes[period, rank][event] += int(size)

    def most_heartbeats(self, name):
        """That pass between the scheduler and one rank, each way, in a period."""
        periods = [self.periods[name, rank] for rank in range(WATCHED_RANKS)]
        return 2 + int(max(p.ended for p in periods) - min(p.began for p in periods))

    def _periods_at(self, when, event, rank):
        """A message can arrive as long as any rank is in the period."""
        return {
            name
            for (name, its_rank), period in self.periods.items()
            if (its_rank == rank or event == "arrival") and period.began <= when <= period.ended
        }


@pytest.fixture(scope="module", params=[HOST, long(DIRECT), long(STAGED)], ids=by_name)
def watch(request, tmp_path_factory):
    return Watch(tmp_path_factory.mktemp("spy"), request.param)


def test_a_step_sends_nothing_through_mpi(watch):
    """A long wait does probe, to keep the application's own messages moving."""
    for period in STEP_PERIODS:
        for rank in MEMBERS:
            events = watch.calls[period, rank]
            assert events and {e for e in events if e.startswith("MPI_")} <= {"MPI_Iprobe"}


def test_a_step_sends_no_word_to_the_scheduler(watch):
    for period in STEP_PERIODS:
        assert watch.calls[period, 0]["arrival"] <= len(MEMBERS) * watch.most_heartbeats(period)
        assert all(watch.calls[period, rank]["arrival"] for rank in MEMBERS), period


def test_small_pieces_are_sent_eagerly(watch):
    for rank in MEMBERS:
        sent, seen = watch.periods["small", rank].sent, watch.bytes["small", rank]
        assert sent <= seen["eager-send"] < 1.1 * sent
        assert seen["rendezvous-send"] == 0


@pytest.mark.parametrize("period", ["large", "routes", "pinned"])
def test_large_pieces_go_by_rendezvous(watch, period):
    for rank in MEMBERS:
        sent, seen = watch.periods[period, rank].sent, watch.bytes[period, rank]
        assert seen["rendezvous-send"] == sent > 100 * seen["eager-send"]


@pytest.mark.parametrize(("period", "idle"), [("empty", MEMBERS), ("one-pair", MEMBERS[2:])])
def test_a_rank_that_gets_nothing_is_sent_only_the_census(watch, period, idle):
    for rank in idle:
        calls, n_steps = watch.calls[period, rank], watch.periods[period, rank].steps
        census = n_steps * CENSUS_MESSAGES + watch.most_heartbeats(period)
        assert 0 < calls["arrival"] <= census
        assert 0 < calls["eager-send"] <= census and calls["rendezvous-send"] == 0


def test_a_pinned_buffer_is_registered_once(watch):
    n_buffers = 0 if watch.backend == STAGED else 2  # UCX never sees staged device memory
    for rank in MEMBERS:
        maps, unmaps = (
            [
                watch.calls[period, rank][event]
                for period in ("pin", "pinned", "unpin", "half-pinned")
            ]
            for event in ("memory-map", "memory-unmap")
        )
        assert (maps, unmaps) == ([n_buffers, 0, 0, 0], [0, 0, n_buffers // 2, 0])
        assert watch.calls["free", rank]["memory-unmap"] >= n_buffers // 2
        if n_buffers:
            assert watch.bytes["pin", rank]["memory-map"] == watch.periods["pin", rank].sent
