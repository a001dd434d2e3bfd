"""Tasks that run on several workers at once, with a communicator of their own."""

import pytest
from embedded import ENDINGS, check_suites
from launch import PROMPTLY, has_open_mpi, run, start

# The other suite holds workers, which a rank that is one itself could not let go.
FROM_A_WORKER = "team-work,team-failures"
EVERY_SUITE = f"{FROM_A_WORKER},team-control"


def test_under_gdrt_main_and_among_hybrid_ranks(flags, backend):
    check_suites(flags, f"main:{EVERY_SUITE}", f"Hh:{FROM_A_WORKER}", backend=backend)


def test_from_a_client(flags):
    check_suites(flags, f"Ch:{EVERY_SUITE}", f"wwCw:{EVERY_SUITE}", check_leaks=True)


def test_a_worker_on_the_drivers_rank_takes_no_part(flags):
    check_suites(flags, f"main:{FROM_A_WORKER}", ranks=3, env={"GDRT_SCHEDULER_WORKS": 1})


@pytest.mark.long
@pytest.mark.parametrize("ranks", [4, 8])
def test_many_mixtures(flags, backend, ranks):
    groups = [f"main:{EVERY_SUITE}", f"Ch:{EVERY_SUITE}", f"hHwh:{FROM_A_WORKER}"]
    env = {"GDRT_TEST_EFFORT": 25}
    check_suites(flags, *groups, ranks=ranks, backend=backend, env=env, timeout=600)


@pytest.mark.parametrize("scenario", ["desert-main", "desert-phase"])
def test_a_member_that_fails_while_the_others_wait_in_mpi_ends_the_job(scenario):
    env = {"GDRT_LIVENESS_TIMEOUT": "1s"}
    result = run([ENDINGS, scenario], ranks=3, env=env, timeout=PROMPTLY)
    assert result.status != 0 and not result.records("met"), result
    assert "the job is lost" in result.cause, result
    assert "'desert'" in result.cause and "the solver diverged" in result.cause, result


def test_a_driver_that_gives_up_cancels_a_running_team_and_drops_the_others(flags):
    result = run([ENDINGS, "give-up"], ranks=4, env=flags.environment, timeout=PROMPTLY)
    assert (result.status, result.messages) == (7, []), result
    assert len(result.records("left")) == 2 and not result.records("met"), result


def test_a_late_failure_hangs_nobody_in_a_collective_free():
    env = {"GDRT_LIVENESS_TIMEOUT": "1s"}
    result = run([ENDINGS, "fail-late"], ranks=3, env=env, timeout=PROMPTLY)
    if has_open_mpi():
        assert len(result.succeeded().records("met")) == 2 and not result.messages, result
    else:  # MPICH puts off the failed member's callbacks, as docs/mpi.md says
        assert result.status != 0 and "the solver diverged" in result.cause, result


def test_a_member_that_outlasts_a_cancellation_loses_no_job(flags):
    env = flags.environment | {"GDRT_LIVENESS_TIMEOUT": "1s"}
    with start([ENDINGS, "linger"], ranks=3, env=env) as job:
        job.await_output("'linger' was cancelled.*waiting for it in MPI", on_stderr=True)
        flags.raise_flag("warned")
        result = job.wait(PROMPTLY).succeeded()
    assert len(result.messages) == 1 and len(result.records("met")) == 2, result


def test_a_driver_that_makes_an_exchange_is_pointed_to_them():
    result = run([ENDINGS, "driver-exchanges"], ranks=3, timeout=PROMPTLY).succeeded_quietly()
    assert "make the exchange in a multi-rank task" in result.stdout
