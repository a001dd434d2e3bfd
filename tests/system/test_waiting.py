"""Ranks that are busy, idle or waiting for a long time."""

import os
import signal
import statistics
import time
from pathlib import Path

import pytest
from job import wait_until
from launch import HOST, PROMPTLY, STAGED, TIMEOUT, program, run, start

WAITING = program("jobs/waiting")
LONG = pytest.mark.long
LOOP_TICK = 0.1  # after which a sleeping rank looks around, whether it was woken or not


@pytest.mark.parametrize(
    ("launcher", "ranks", "backend", "mib"),
    [
        ("mpirun", 3, HOST, 64),
        pytest.param("srun", 3, HOST, 64, marks=LONG),
        pytest.param("mpirun", 3, STAGED, 64, marks=LONG),
        pytest.param("alone", 1, STAGED, 8, marks=LONG),
    ],
    indirect=["launcher"],
    ids=["one-node", "three-nodes", "gpus", "one-rank"],
)
def test_a_task_of_ten_liveness_periods_holds_up_no_fetch(flags, launcher, ranks, backend, mib):
    env = flags.environment | {"GDRT_LIVENESS_TIMEOUT": "500ms"}
    argv = [WAITING, "busy", 5, "device", mib]
    result = run(argv, ranks=ranks, launcher=launcher, backend=backend, env=env)
    assert result.succeeded_quietly().seconds > 5


def cpu_seconds(pid):
    """From schedstat, since the clock ticks in `stat` are too coarse for a short look."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) * 1e-9


def busiest_share_of_a_core(pids):
    began, before = time.monotonic(), [cpu_seconds(pid) for pid in pids]
    time.sleep(5 * LOOP_TICK)  # the measurement itself
    used = [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
    return max(used) / (time.monotonic() - began)


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="the kernel has no schedstat")
@pytest.mark.parametrize(
    ("ranks", "backend"),
    [(1, HOST), (3, HOST), pytest.param(2, HOST, marks=LONG), pytest.param(3, STAGED, marks=LONG)],
    ids=["one-rank", "two-workers", "one-worker", "gpus"],
)
def test_idle_ranks_use_under_two_percent_of_a_core(flags, ranks, backend):
    env = flags.environment | {"GDRT_PENDING_MEMORY": "1MiB"}
    with start([WAITING, "idle"], ranks=ranks, backend=backend, env=env) as job:
        for state in ["no-tasks", "driver-waits", "task-waits", "submission-waits"]:
            job.await_output(f"^idle {state}", timeout=TIMEOUT)
            pids = [pid for pid in job.processes() if Path(f"/proc/{pid}/exe").samefile(WAITING)]
            assert len(pids) == ranks
            # The first look may catch the end of the work that came before.
            shares = (busiest_share_of_a_core(pids) for _ in range(4))
            assert any((share := each) < 0.02 for each in shares), f"{state}: {share:.1%}"
            flags.raise_flag(state)
        job.wait(TIMEOUT).succeeded_quietly()


@pytest.mark.parametrize(
    ("launcher", "ranks"), [("alone", 1), ("mpirun", 3), ("srun", 3)], indirect=["launcher"]
)
def test_no_wake_up_waits_for_the_tick(launcher, ranks):
    """Sleepers that relied on the tick would be most of one late, nearly every time."""
    result = run([WAITING, "wake-up"], ranks=ranks, launcher=launcher).succeeded_quietly()
    for client in ["driver", "task"]:
        rounds = result.records("delays", client=client)
        for sleeper in ["start", "dependant", "waiter"]:
            delays = [getattr(each, sleeper) for each in rounds]
            assert statistics.median(delays) < LOOP_TICK / 3, (client, sleeper, delays)


def signal_a_family(ranks, victim, number, env=None):
    """The rank that was hit, and the job's end."""
    with start([WAITING, "nested"], ranks=ranks, env=env) as job:
        job.await_output("^child", timeout=TIMEOUT)
        ((rank, pid),) = job.await_output(rf"^{victim} (\d+) (\d+)")
        assert int(pid) in job.processes()
        os.kill(int(pid), number)
        result = job.wait(PROMPTLY)
        assert result.status != 0, result
        assert wait_until(lambda: not job.processes(), PROMPTLY), "a rank has outlived the job"
    return rank, result


@pytest.mark.parametrize(("ranks", "victim"), [(3, "parent"), (3, "child"), (2, "child")])
def test_a_death_while_a_task_waits_ends_the_job(ranks, victim):
    signal_a_family(ranks, victim, signal.SIGKILL)


@pytest.mark.parametrize(("ranks", "victim"), [(3, "parent"), (2, "child")])
def test_a_worker_that_is_stopped_while_a_task_waits_is_named_with_its_task(ranks, victim):
    rank, result = signal_a_family(ranks, victim, signal.SIGSTOP, {"GDRT_LIVENESS_TIMEOUT": "1s"})
    assert f"the job is lost: rank {rank} (" in result.messages[0], result
    assert f"'{victim}'" in result.messages[0], result
