"""GDRT_ALLOW_TCP=no: a job whose workers would talk by TCP does not start."""

import pytest
from launch import BUILD, PROMPTLY, program, run

WORKERS = [program("lifecycle"), "workers"]
STRICT = {"GDRT_ALLOW_TCP": "no"}
TCP = {"UCX_TLS": "tcp"}


def refusal(**how):
    __tracebackhide__ = True
    result = run(WORKERS, timeout=PROMPTLY, **how)
    assert result.status > 0 and not result.stdout and len(result.messages) == 1, result
    assert "GDRT_ALLOW_TCP=no" in result.messages[0] and "GDRT_ALLOW_TCP=yes" in result.messages[0]
    return result.messages[0]


def count_workers(**how):
    return len(run(WORKERS, **how).succeeded_quietly().stdout.splitlines())


@pytest.mark.parametrize("transports", [None, "^cma"])
def test_shared_memory_is_accepted(transports):
    assert count_workers(ranks=4, env=STRICT | {"UCX_TLS": transports}) == 3


@pytest.mark.parametrize("transports", ["tcp", "tcp,cma"])
def test_tcp_is_refused_with_the_peers_and_the_cause(transports):
    message = refusal(ranks=4, env=STRICT | {"UCX_TLS": transports})
    assert message.startswith("gdrt: rank 1 (") and "to rank 2 (" in message
    assert f"UCX_TLS={transports} leaves out shared memory" in message


def test_one_odd_rank_is_found_and_one_strict_rank_is_enough():
    message = refusal(ranks=5, rank_env={0: STRICT, 3: TCP})
    assert "to rank 3 (" in message and "UCX_TLS=tcp" in message


def test_a_rank_that_only_schedules_may_use_tcp():
    assert count_workers(ranks=3, env=STRICT, rank_env={0: TCP}) == 2


def test_a_worker_on_rank_0_may_not():
    message = refusal(ranks=3, env=STRICT | {"GDRT_SCHEDULER_WORKS": "1"}, rank_env={0: TCP})
    assert message.startswith("gdrt: rank 0 (")


def test_inside_an_mpi_program_every_rank_counts():
    particles = [BUILD / "docs/examples/particles", 1000, 2, 1]  # two clients and a worker
    if not particles[0].exists():
        pytest.skip("this build has no OpenMP")
    run(particles, ranks=3, env=STRICT).succeeded()
    result = run(particles, ranks=3, env=STRICT, rank_env={0: TCP}, timeout=PROMPTLY)
    assert result.status > 0 and "rank 0 (" in result.messages[0], result
    assert "GDRT_ALLOW_TCP=no" in result.messages[0]


def test_tcp_is_allowed_by_default():
    assert count_workers(ranks=3, env=TCP) == 2


def test_nodes_with_only_ethernet_are_refused(srun):
    message = refusal(ranks=4, launcher=srun.on_nodes(2), env=STRICT)
    assert "would go by tcp" in message and "RDMA" in message
