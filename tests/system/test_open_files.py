"""A low `ulimit -n`: raised where it can be, and otherwise named."""

import pytest
from launch import PROMPTLY, program, run

FILES = program("jobs/files")
OVER_TCP = {"UCX_TLS": "tcp"}


def limited(limit, *argv, ranks="*"):
    """`ranks` is a shell pattern."""
    script = f'case ${{PMIX_RANK:-0}} in {ranks}) ulimit {limit} ;; esac; exec "$@"'
    return ["sh", "-c", script, "sh", *argv]


def failure(argv, **how):
    __tracebackhide__ = True
    result = run(argv, timeout=3 * PROMPTLY, **how)
    assert result.status > 0, result
    return result


def test_a_soft_limit_is_raised_before_mpi_starts():
    run(limited("-S -n 12", FILES, "shuffle"), ranks=6, env=OVER_TCP).succeeded_quietly()


def test_a_raised_limit_is_put_back():
    run(limited("-S -n 64", program("guest")), ranks=2, env=OVER_TCP).succeeded_quietly()


@pytest.mark.parametrize(("ranks", "too_few_for"), [(1, "a job to start"), (2, "MPI")])
def test_a_limit_that_no_job_can_start_with_is_named(ranks, too_few_for):
    result = failure(limited("-n 16", FILES, "shuffle"), ranks=ranks)
    named = f"`ulimit -n` is 16, which is too few open files for {too_few_for}; raise it"
    assert result.messages and all(named in message for message in result.messages), result


def test_more_tcp_peers_than_the_scheduler_has_room_for_are_refused():
    [message] = failure(limited("-n 56", FILES, "shuffle"), ranks=16, env=OVER_TCP).messages
    assert message.startswith("gdrt: rank 0 (")
    assert "`ulimit -n` is 56" in message and "15 peers over TCP" in message


def test_a_worker_that_may_run_out_gives_a_warning():
    argv = limited("-n 56", program("lifecycle"), "workers", ranks="3")
    [message] = run(argv, ranks=16, env=OVER_TCP).succeeded().messages
    assert message.startswith("gdrt: warning: rank 3 (") and "`ulimit -n` is 56" in message


@pytest.mark.parametrize("ucx_log", [None, "fatal"])
@pytest.mark.parametrize(("side", "rank"), [("connect", 2), ("accept", 1)])
def test_a_worker_that_runs_out_later_names_the_limit(side, rank, ucx_log):
    env = OVER_TCP | {"GDRT_LOG": "off", "UCX_LOG_LEVEL": ucx_log}
    result = failure(limited("-n 128", FILES, side), ranks=3, env=env)
    named = [message for message in result.messages if "`ulimit -n` is 128" in message]
    assert named and all(f"rank {rank}" in message for message in named), result
