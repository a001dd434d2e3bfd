"""What follows the driver's return: the last tasks, tear-down, and calls that come too late."""

import re

import pytest
from launch import HOST, PROMPTLY, STAGED, program, run

SHUTDOWN = program("jobs/shutdown")
LATECOMERS = program("jobs/latecomers")
OK, STOPPED, CANCELLED = 0, 8, 9
N_PARENTS, N_GRANDCHILDREN = 8, 96


def end_with(status, scenario, flags, env=None, **how):
    __tracebackhide__ = True
    env = flags.environment | (env or {})
    result = run([SHUTDOWN, scenario, status], env=env, timeout=3 * PROMPTLY, **how)
    assert (result.status, result.messages) == (status, []), result
    return result


@pytest.mark.parametrize("status", [0, 7])
@pytest.mark.parametrize(
    ("ranks", "backend", "users"),
    [(1, HOST, [0]), (4, HOST, [0, 1]), (4, STAGED, [0, 1])],
    ids=["one-rank", "three-workers", "gpus"],
)
def test_tear_down_runs_once_where_a_kind_was_used(flags, tmp_path, status, ranks, backend, users):
    env = {"GDRT_SCRATCH_DIR": tmp_path}
    result = end_with(status, "tear-down", flags, env, ranks=ranks, backend=backend)
    assert sorted(each.worker for each in result.records("set-up")) == users
    solvers = result.records("tear-down", kind="solver")
    assert sorted((each.worker, each.tasks, each.notes) for each in solvers) == [
        (worker, worker + 1, "kept") for worker in users
    ]
    others = [each.kind for each in result.records("tear-down") if each.kind != "solver"]
    assert others == ["without-set-up"]
    assert not list(tmp_path.iterdir())


def check_families(result):
    assert [parent.status for parent in result.records("parent")] == [OK] * N_PARENTS
    assert sorted(each.number for each in result.records("grandchild")) == [*range(N_GRANDCHILDREN)]


def test_waiting_tasks_and_forgotten_grandchildren_all_run(flags, ranks):
    check_families(end_with(0, "families", flags, ranks=ranks))


def test_on_four_nodes_too(flags, srun):
    check_families(end_with(0, "families", flags, ranks=6, launcher=srun))


def test_a_failing_driver_ends_every_wait(flags, ranks):
    parents = end_with(7, "families", flags, ranks=ranks).records("parent")
    assert parents and {parent.status for parent in parents} <= {OK, STOPPED, CANCELLED}


def test_a_wait_for_a_dropped_child_fails(flags, ranks):
    (parent,) = end_with(7, "orphaned", flags, ranks=ranks).records("parent")
    assert parent.status in (STOPPED, CANCELLED)
    assert not flags.take("dropped-task-ran")


def late_outcomes(flags, *arguments, status, env=None, **how):
    """Each late call's name, status and message."""
    __tracebackhide__ = True
    env = flags.environment | (env or {})
    result = run([LATECOMERS, *arguments], env=env, timeout=3 * PROMPTLY, **how)
    assert f"gdrt_main {status}\n" in result.succeeded_quietly().stdout
    outcomes = re.findall(r"^(\w+) (\d+) (.*)", result.stdout, re.MULTILINE)
    return [(call, int(code), message) for call, code, message in outcomes]


def says_stopped(status, message):
    return status == STOPPED and "shut" in message


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_call_after_shutdown_says_so(flags, ranks):
    outcomes = late_outcomes(flags, "calls", status=1, ranks=ranks)
    assert len({call for call, *_ in outcomes}) == 21
    assert not [outcome for outcome in outcomes if not says_stopped(*outcome[1:])]


@pytest.mark.parametrize("status", [0, 7])
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "milliseconds", [0, 100, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 10))]
)
def test_threads_that_outlast_the_driver_get_an_error(flags, status, ranks, milliseconds):
    env = {"GDRT_PENDING_MEMORY": "1MiB"}
    outcomes = late_outcomes(
        flags, "threads", status, milliseconds, status=status, ranks=ranks, env=env
    )
    assert len(outcomes) == 5
    for thread, code, message in outcomes:
        # After a driver's success the awaited tasks still run, and a waiter may see them end.
        may_succeed = status == 0 and thread in ("waiter", "taker")
        assert says_stopped(code, message) or (may_succeed and code == OK), outcomes
