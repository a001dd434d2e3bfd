"""OpenMP in tasks: the size of a team, where its threads run, and threads as clients."""

import os
from pathlib import Path

import pytest
from launch import MPIRUN, program, run

OPENMP = program("jobs/openmp")
pytestmark = pytest.mark.skipif(not OPENMP.exists(), reason="the compiler has no OpenMP")

# A meddler is a task that calls omp_set_num_threads.
MOMENTS = ["first", "after-a-meddler"]
NESTED_MOMENTS = ["after-a-meddling-child", "under-a-meddling-parent"]
CALLERS_THREADS = 5
UNBOUND = MPIRUN.with_options("--bind-to", "none")
COLD_AND_WARM = pytest.mark.parametrize("start", ["cold", "warm"])


def cpus_in(text):
    ranges = [[int(end) for end in part.split("-")] for part in str(text).split(",")]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


def count_cores(cpus):
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(siblings.format(cpu)).read_text() for cpu in cpus})


def masks(result, when, rank):
    """Of the team's threads, in their order."""
    threads = result.records("thread", when=when, rank=rank)
    return [cpus_in(thread.cpus) for thread in sorted(threads, key=lambda thread: thread.number)]


def check_teams(start, ranks, env=None, threads=None, prefix=(), moments=MOMENTS, **how):
    """Each team has `threads`, or one for each of its worker's cores, and stays on those."""
    how.setdefault("launcher", UNBOUND if ranks > 1 else None)
    result = run([*prefix, OPENMP, "teams", start], ranks=ranks, env=env, **how).succeeded()
    assert result.records("worker"), result
    for worker in result.records("worker"):
        cpus = cpus_in(worker.cpus)
        for when in moments:
            (task,) = result.records("task", when=when, rank=worker.rank)
            team = masks(result, when, worker.rank)
            assert len(team) == task.threads == (threads or count_cores(cpus)), (when, result)
            assert set().union(*team) <= cpus, (when, result)
    for rank in range(ranks):
        before, after = masks(result, "before", rank), masks(result, "after", rank)
        assert len(after) == CALLERS_THREADS and after[0] == before[0], result
        if {"OMP_PROC_BIND", "OMP_PLACES"} & set(env or {}):  # OpenMP deals its places anew
            assert all(len(mask) == 1 for mask in after), result
        else:
            assert after == [before[0]] * CALLERS_THREADS, result
    return result


@COLD_AND_WARM
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_team_has_its_workers_cores(start, ranks):
    check_teams(start, ranks)


@pytest.mark.parametrize("moment", NESTED_MOMENTS)
def test_a_waiter_and_the_task_nested_in_it_keep_their_own_thread_counts(moment):
    check_teams("cold", 1, moments=[moment])


def test_a_team_that_a_task_enlarges_stays_on_its_workers_cores():
    result = check_teams("warm", 3)
    for worker in result.records("worker"):
        assert set().union(*masks(result, "meddling", worker.rank)) == cpus_in(worker.cpus)


def test_under_mpiruns_default_binding_too():
    check_teams("warm", 2, launcher=MPIRUN)


def test_a_scheduler_that_works_has_a_team_of_its_own():
    check_teams("warm", 2, {"GDRT_SCHEDULER_WORKS": 1})


def test_a_team_stays_inside_the_users_mask():
    cpu = max(os.sched_getaffinity(0))
    result = check_teams("warm", 1, threads=1, prefix=["taskset", "-c", cpu])
    assert masks(result, "first", 0) == [{cpu}]


def test_a_team_is_no_larger_than_slurms_grant(srun):
    check_teams("warm", 3, threads=1, launcher=srun.with_options("--cpus-per-task=1"))


@COLD_AND_WARM
@pytest.mark.parametrize("ranks", [1, 3])
def test_omp_num_threads_wins(start, ranks):
    check_teams(start, ranks, {"OMP_NUM_THREADS": 3}, threads=3)


@COLD_AND_WARM
@pytest.mark.parametrize("setting", ["OMP_PROC_BIND=true", "OMP_PLACES=threads"])
@pytest.mark.parametrize("ranks", [1, 2])
def test_openmps_own_places_win(start, setting, ranks):
    result = check_teams(start, ranks, dict([setting.split("=")]))
    for when in MOMENTS:
        team = masks(result, when, ranks - 1)
        assert len(team) == count_cores(os.sched_getaffinity(0)), result
        assert all(len(mask) == 1 for mask in team), result
        places = {thread.place for thread in result.records("thread", when=when, rank=ranks - 1)}
        assert len(places) == len(team), result
        # By itself, libgomp leaves a thread of an earlier, larger team on its old place's CPU.
        assert start == "warm" or len(set().union(*team)) == len(team), result


def test_threads_of_the_driver_and_of_tasks_submit_and_wait(ranks):
    result = run([OPENMP, "clients"], ranks=ranks, env={"OMP_WAIT_POLICY": "passive"})
    n_workers = max(ranks - 1, 1)
    assert len(result.succeeded_quietly().records("served")) == 1 + n_workers
