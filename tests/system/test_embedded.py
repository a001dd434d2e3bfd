"""Starting and stopping inside an MPI program, and taking nothing away from it."""

import pytest
from embedded import ENDINGS, check_suites
from job import wait_until
from launch import ALONE, MPIRUN, PROMPTLY, run, start


def test_starts_and_stops(flags, backend):
    check_suites(flags, "starts", backend=backend)


def test_adoption(flags, backend):
    """Two ranks, so that even on two cores a plan narrows their masks."""
    unbound = MPIRUN.with_options("--bind-to", "none")
    check_suites(flags, "adoption,allocators", ranks=2, launcher=unbound, backend=backend)


def test_refusals(flags):
    result = check_suites(flags, "refusals", ranks=3, quiet=False, check_leaks=True)
    assert sum("GDRT_LOG=loud" in line for line in result.messages) == 1, result


def test_a_process_without_a_launcher(flags):
    groups = ["starts,adoption", "h:phase-work", "H:team-work,team-failures,fetching"]
    beside_mpis_leaks = {"LSAN_OPTIONS": "detect_leaks=0"}
    check_suites(flags, *groups, ranks=1, launcher=ALONE, env=beside_mpis_leaks)


def test_on_four_nodes(flags, srun):
    groups = ["starts,roles", "h:phase-rules,phase-work", "hHh:publishing,withdrawals,fetching"]
    check_suites(flags, *groups, "Cw:team-work,team-control,team-failures", launcher=srun)


@pytest.mark.long
def test_hundreds_of_starts(flags, backend):
    env = {"GDRT_TEST_ONLY": "*no_thread_or_descriptor*", "GDRT_TEST_EFFORT": 100}
    check_suites(flags, "starts", backend=backend, env=env, timeout=600)


def test_mpi_finalize_stops_the_runtime_and_runs_what_is_left():
    result = run([ENDINGS, "finalize"], ranks=3).succeeded_quietly()
    assert sorted(met.worker for met in result.records("met")) == [0, 1, 2], result


def lose_a_rank(scenario, victim, **how):
    __tracebackhide__ = True
    with start([ENDINGS, scenario, victim], ranks=3, **how) as job:
        job.await_output("leaving")
        result = job.wait(PROMPTLY)
        assert result.status != 0, result
        assert wait_until(lambda: not job.processes(), PROMPTLY), "a rank has outlived the job"
    return result


def test_an_exit_without_a_stop_fails_the_job():
    result = lose_a_rank("exit", 1)
    assert any("rank 1" in line and "exit(0)" in line for line in result.messages), result


def test_a_death_ends_ranks_that_are_in_their_own_mpi_loop():
    lose_a_rank("die-in-loop", 2)


@pytest.mark.parametrize("victim", [2, pytest.param(0, marks=pytest.mark.long)])
def test_a_death_ends_them_where_the_launcher_does_not(srun, victim):
    result = lose_a_rank("die-in-loop", victim, launcher=srun)
    assert any(f"lost: rank {victim} (" in line for line in result.messages), result


def test_the_survivors_phase_and_stop_fail(flags, srun):
    argv = [ENDINGS, "die-before-stop", 2]
    result = run(argv, ranks=3, launcher=srun, env=flags.environment, timeout=PROMPTLY)
    assert result.status != 0, result
    assert (flags.counter("phases-lost"), flags.counter("stops-lost")) == (2, 2), result


def test_a_rank_that_goes_back_to_mpi_after_a_loss_does_not_hang():
    env = {"GDRT_LIVENESS_TIMEOUT": "1s"}
    result = run([ENDINGS, "silent", 1], ranks=2, env=env, timeout=2 * PROMPTLY)
    assert result.status != 0 and "rank 1" in result.cause, result
    assert "silent" in result.cause, result
