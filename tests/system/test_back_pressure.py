"""Clients that submit far more than GDRT_PENDING_MEMORY holds."""

import pytest
from launch import TIMEOUT, program, run, start

PRESSURE = program("jobs/pressure")
LIMIT = 1 << 20
SMALL_LIMIT = {"GDRT_PENDING_MEMORY": "1MiB"}
TASK_COST = 400  # beside its arguments
MAP_CHUNK = 128  # tasks that a map submits in one step
SLACK = 1.25  # that cost is approximate, and submissions travel in batches


def flood(flags, client, shape, count, args_size, **how):
    """Checks that every task ran, and gives the most that were ever pending."""
    __tracebackhide__ = True
    argv = [PRESSURE, "flood", client, shape, count, args_size]
    result = run(argv, env=flags.environment | SMALL_LIMIT, **how).succeeded_quietly()
    backlogs = [backlog.tasks for backlog in result.records("backlog")]
    assert flags.counter("run") == count * len(backlogs)
    return max(backlogs)


def room_for(args_size):
    return int(SLACK * LIMIT / (args_size + TASK_COST))


@pytest.mark.parametrize("client", ["driver", "task"])
def test_all_tasks_run_and_few_are_pending(flags, client, ranks):
    backlog = flood(flags, client, "calls", 3000, 2000, ranks=ranks)
    assert room_for(2000) / 10 < backlog <= room_for(2000)


@pytest.mark.parametrize("client", ["driver", "task"])
def test_tasks_without_arguments_count_too(flags, client):
    assert flood(flags, client, "calls", 3 * room_for(0), 0, ranks=3) <= room_for(0)


@pytest.mark.parametrize("shape", ["chain", "map"])
@pytest.mark.parametrize(("client", "ranks"), [("driver", 3), ("task", 1), ("task", 3)])
def test_a_chain_or_one_large_map_is_held_back_too(flags, client, shape, ranks):
    on_their_way = 2 * MAP_CHUNK if shape == "map" else 0
    assert flood(flags, client, shape, 2000, 2000, ranks=ranks) <= room_for(2000) + on_their_way


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_drivers_threads_share_one_limit(flags, ranks):
    assert flood(flags, "threads", "calls", 1000, 2000, ranks=ranks) <= room_for(2000)


@pytest.mark.parametrize("shape", ["calls", "parents"])
def test_every_worker_may_be_held_back_at_once(flags, shape):
    assert flood(flags, "tasks", shape, 1500, 2000, ranks=4) <= 3 * room_for(2000)


def test_a_backlog_of_tasks_that_submit_and_wait_does_not_deadlock(flags, ranks):
    assert flood(flags, "driver", "parents", 2000, 2000, ranks=ranks) <= room_for(2000)


@pytest.mark.parametrize(("client", "ranks"), [("driver", 3), ("task", 1)])
def test_a_task_larger_than_the_limit_goes_alone(flags, client, ranks):
    assert flood(flags, client, "calls", 20, 2 * LIMIT, ranks=ranks) <= 1


@pytest.mark.long
def test_a_long_stall_gives_one_warning(flags):
    argv = [PRESSURE, "stall", "driver", "calls", 3000, 2000]
    with start(argv, ranks=3, env=flags.environment | SMALL_LIMIT) as job:
        job.await_output("GDRT_PENDING_MEMORY", on_stderr=True)
        assert flags.counter("submitted") <= room_for(2000)
        flags.raise_flag("go")
        result = job.wait(TIMEOUT).succeeded()
    (warning,) = result.messages
    assert "warning" in warning and result.seconds > 10
    assert flags.counter("run") == 3000
