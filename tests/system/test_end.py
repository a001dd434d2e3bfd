"""Ending a job: in good order, and when a rank is lost."""

import os
import signal
import time

import pytest
from job import wait_until
from launch import DIRECT, PROMPTLY, STAGED, TIMEOUT, program, run, start

LIFECYCLE = program("lifecycle")
WITH_PEERS = pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)


def leave_in_a_hurry(flags, seed, **how):
    __tracebackhide__ = True
    ranks = how.pop("ranks")
    slow_rank = {seed % ranks: {"GDRT_TEST_LATE_SECONDS": 0.1}} if seed % 3 == 0 else {}
    argv = [LIFECYCLE, "hurry", seed]
    run(argv, ranks=ranks, env=flags.environment, rank_env=slow_rank, **how).succeeded_quietly()
    assert flags.take("ran-to-the-end")


@pytest.mark.parametrize("rounds", [5, pytest.param(100, marks=pytest.mark.long)])
def test_a_shutdown_with_work_pending_is_clean(flags, launcher, rounds):
    for seed in range(rounds):
        ranks = 1 if launcher.name == "alone" else 2 + seed % 5
        leave_in_a_hurry(flags, seed, ranks=ranks, launcher=launcher)


@pytest.mark.parametrize("rounds", [2, pytest.param(25, marks=pytest.mark.long)])
def test_a_shutdown_is_clean_on_every_back_end(flags, backend, rounds):
    for seed in range(rounds):
        leave_in_a_hurry(flags, seed, ranks=4, backend=backend, check_leaks=True)


def test_the_launcher_returns_the_drivers_status(flags, launcher):
    ranks = 1 if launcher.name == "alone" else 4
    result = run([LIFECYCLE, "return", 7], ranks=ranks, launcher=launcher, env=flags.environment)
    assert (result.status, result.messages) == (7, []), result


def test_the_callers_process_and_mpi_are_left_as_they_were():
    assert run([program("guest")], ranks=3, check_leaks=True).succeeded_quietly().stdout == ""


def lose_a_rank(flags, victim, manner, activity, env=None, ranks=4, **how):
    __tracebackhide__ = True
    argv = [program("casualty"), victim, manner, activity]
    with start(argv, ranks=ranks, env=flags.environment | (env or {}), **how) as job:
        job.await_output("under way", timeout=TIMEOUT)
        flags.raise_flag("die")
        result = job.wait(PROMPTLY)
        assert result.status != 0, result
        assert wait_until(lambda: not job.processes(), PROMPTLY), "a rank has outlived the job"
    return result


MANNERS = ["crash", "abort", "kill", "exit", "quit"]
ACTIVITIES = ["idle", "shuffling", "computing", "own-code"]
USUAL_DEATHS = [
    (2, "kill", "shuffling"),
    (2, "crash", "own-code"),
    (2, "exit", "shuffling"),
    (2, "quit", "computing"),
    (0, "kill", "computing"),
    (0, "exit", "own-code"),
    (0, "quit", "shuffling"),
]
DEATHS = [
    pytest.param(*death, marks=[] if death in USUAL_DEATHS else [pytest.mark.long])
    for death in [(rank, how, when) for rank in (0, 2) for how in MANNERS for when in ACTIVITIES]
]


@WITH_PEERS
@pytest.mark.parametrize(("victim", "manner", "activity"), DEATHS)
def test_a_death_ends_the_job(flags, launcher, victim, manner, activity):
    lose_a_rank(flags, victim, manner, activity, launcher=launcher)


@pytest.mark.parametrize("backend", [STAGED, DIRECT], ids=lambda backend: backend.name)
def test_a_death_ends_a_shuffle_between_gpus(flags, backend):
    lose_a_rank(flags, 2, "kill", "shuffling", backend=backend)


@WITH_PEERS
def test_a_program_that_owns_mpi_does_not_hang_in_finalize(flags, launcher):
    lose_a_rank(flags, 2, "kill", "shuffling", env={"GDRT_TEST_OWN_MPI": 1}, launcher=launcher)


def test_a_death_during_start_up_ends_the_job(flags, srun):
    flags.raise_flag("die")
    env = flags.environment | {"GDRT_LIVENESS_TIMEOUT": "500ms"}
    argv = [program("casualty"), 2, "kill", "starting"]
    result = run(argv, ranks=4, launcher=srun, env=env, timeout=PROMPTLY)
    assert result.status != 0 and not result.stdout, result


def test_exit_in_a_task_is_named(flags):
    result = lose_a_rank(flags, 2, "exit", "own-code")
    assert any("rank 2" in line and "exit(0)" in line for line in result.messages), result
    assert any("'endless'" in line for line in result.messages), result


@pytest.mark.parametrize(("victim", "ranks"), [(0, 1), (0, 3), (2, 3)])
def test_a_thread_that_ends_in_a_task_or_the_driver_is_named(flags, victim, ranks):
    assert "pthread_exit" in lose_a_rank(flags, victim, "leave", "own-code", ranks=ranks).stderr


def test_the_schedulers_death_gives_one_line_for_each_node(flags, srun):
    result = lose_a_rank(flags, 0, "kill", "shuffling", ranks=12, launcher=srun)
    assert 1 <= len(result.messages) <= 4, result.stderr
    assert all("lost: rank 0 (node1)" in line for line in result.messages), result


def test_exit_is_a_failure_without_a_launcher_too(flags):
    assert "exit(0)" in lose_a_rank(flags, 0, "exit", "idle", ranks=1).stderr


@WITH_PEERS
@pytest.mark.parametrize(("victim", "activity"), [(0, "shuffling"), (2, "computing")])
def test_a_silent_rank_is_named(flags, launcher, victim, activity):
    env = {"GDRT_LIVENESS_TIMEOUT": "1s"}
    result = lose_a_rank(flags, victim, "stop", activity, env=env, launcher=launcher)
    assert f"the job is lost: rank {victim} (" in result.messages[0], result
    assert "silent" in result.messages[0] and (victim == 0 or "'endless'" in result.messages[0])


def test_an_exception_that_leaves_a_nested_task_is_named():
    result = run([program("thrower")], timeout=PROMPTLY)
    assert result.status != 0 and "task 'child' was left by an exception" in result.stderr, result


def test_suspending_the_whole_job_is_no_failure(flags):
    env = flags.environment | {"GDRT_LIVENESS_TIMEOUT": "1s"}
    with start([LIFECYCLE, "hold"], ranks=3, env=env) as job:
        job.await_output("holding")
        processes = job.processes()
        for pid in processes:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(2)  # the suspension itself, which must outlast the liveness timeout
        for pid in processes:
            os.kill(pid, signal.SIGCONT)
        flags.raise_flag("go")
        assert job.wait(TIMEOUT).succeeded().messages == []


def test_a_closed_terminal_ends_the_process(flags):
    with start([LIFECYCLE, "hold"], env=flags.environment) as job:
        job.await_output("holding")
        os.kill(job.processes()[0], signal.SIGHUP)
        assert job.wait(PROMPTLY).status == -signal.SIGHUP
