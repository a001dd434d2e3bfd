"""Chains of "make 4 MiB, reduce it" end before new ones start, and so fit in a small pool."""

import pytest
from launch import DIRECT, HOST, REAL_GPU, STAGED, program, run

MIB = 1 << 20
ORDERS = pytest.mark.parametrize("order", ["pairs", "layers"])


def check_chains(flags, order, memory, count, **how):
    __tracebackhide__ = True
    env = flags.environment | {f"GDRT_{memory.upper()}_MEMORY": "32MiB", "GDRT_SPILL": "no"}
    result = run([program("jobs/chains"), order, memory, count], env=env, **how)
    peaks = [getattr(peak, memory) for peak in result.succeeded_quietly().records("peak")]
    assert 4 * MIB <= max(peaks) <= 32 * MIB


@ORDERS
def test_a_thousand_chains_fit_in_32_mib(flags, order, ranks):
    check_chains(flags, order, "host", 1000, ranks=ranks, backend=HOST)


def test_on_four_nodes_too(flags, srun):
    check_chains(flags, "layers", "host", 1000, ranks=5, launcher=srun)


@ORDERS
@pytest.mark.parametrize(
    "backend",
    [STAGED, pytest.param(DIRECT, marks=pytest.mark.long), REAL_GPU],
    ids=lambda b: b.name,
)
@pytest.mark.parametrize("ranks", [1, 3])
def test_chains_in_flight_on_a_gpu_fit_in_32_mib(flags, order, backend, ranks):
    check_chains(flags, order, "device", 200, ranks=ranks, backend=backend)
