"""The public API's suites, which run inside a driver, on each back end and shape of job."""

import re

import pytest
from launch import HOST, REAL_GPU, STAGED, program, run

# A launch takes longer than most suites, so each runs a group of them.
GROUPS = {
    "tasks": "tasks failures graphs chains maps everywhere kinds working-memory streams",
    "control": "waits queues cancels retries scheduling misuse submit-misuse future-misuse",
    "nesting": "nesting nested-calls nested-data borrowed threads",
    "data": "data scatters broadcasts shuffles",
    "tables": "tables joins table-plans table-misuse arrow",
}
SUITES = " ".join(GROUPS.values()).split()
MOVING_DATA = ["data", "scatters", "broadcasts", "shuffles", "joins"]


@pytest.fixture
def check(flags, request):
    def check_suites(*suites, env=None, check_leaks=False, **how):
        __tracebackhide__ = True
        argv = [program("api-suites"), *suites]
        env = flags.environment | (env or {})
        check_leaks |= request.config.getoption("--long")
        result = run(argv, env=env, timeout=600, check_leaks=check_leaks, **how).succeeded()
        output = result.stdout + result.stderr
        assert len(re.findall(r"\[  PASSED  \] [1-9]", output)) == len(suites), result
        skew = [line for line in result.messages if "joins" in suites and "skewed keys" in line]
        assert result.messages == skew, result  # that suite has a test of skew

    return check_suites


@pytest.mark.parametrize("group", GROUPS)
def test_three_workers(check, backend, group):
    check(*GROUPS[group].split(), ranks=4, backend=backend)


@pytest.mark.parametrize(
    "backend", [HOST, REAL_GPU, pytest.param(STAGED, marks=pytest.mark.long)], ids=lambda b: b.name
)
@pytest.mark.parametrize("ranks", [1, 2])
def test_one_worker(check, backend, ranks):
    check(*SUITES, ranks=ranks, backend=backend)


def test_the_driver_reads_a_gpu_in_its_own_process(check):
    check("data", "scatters", "streams", "tables", "arrow", backend=STAGED)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("backend", [HOST, STAGED], ids=lambda b: b.name)
def test_arrow_exports_outlive_the_runtime(check, backend, ranks):
    check("arrow-survivor", ranks=ranks, backend=backend)


def test_nothing_that_crosses_ranks_is_leaked(check):
    """Every suite is checked alone, and with --long. Most are too slow for that beside MPI."""
    suites = "data scatters broadcasts shuffles everywhere retries borrowed nested-data arrow"
    check(*suites.split(), ranks=3, check_leaks=True)


def test_a_scheduler_that_works_too(check):
    check(*SUITES, ranks=3, env={"GDRT_SCHEDULER_WORKS": "1"})


def test_workers_on_four_nodes(check, srun):
    check(*SUITES, ranks=7, launcher=srun)


@pytest.mark.long
@pytest.mark.parametrize("ranks", [2, 6])
def test_many_random_graphs(check, backend, ranks):
    check("graphs", ranks=ranks, backend=backend, env={"GDRT_TEST_GRAPHS": 20})


def test_full_pools(check, backend):
    limits = {"GDRT_HOST_MEMORY": "16MiB", "GDRT_DEVICE_MEMORY": "16MiB", "GDRT_SPILL": "no"}
    check("limits", ranks=3, backend=backend, env=limits)


TINY_BUDGETS = {"GDRT_HOST_MEMORY": "2MiB", "GDRT_DEVICE_MEMORY": "2MiB"}


@pytest.mark.parametrize("ranks", [1, 3])
def test_partitions_larger_than_the_budget(check, backend, ranks):
    check("large-batches", "large-arrow", ranks=ranks, backend=backend, env=TINY_BUDGETS)


@pytest.mark.parametrize("backend", [HOST, STAGED], ids=lambda b: b.name)
def test_partitions_that_may_not_spill(check, backend):
    check("unspilled-batches", backend=backend, env=TINY_BUDGETS | {"GDRT_SPILL": "no"})


@pytest.mark.parametrize("backend", [HOST, STAGED], ids=lambda b: b.name)
def test_one_allocation_for_each_block_shows_no_overrun(check, backend):
    check(*MOVING_DATA, "working-memory", ranks=3, backend=backend, env={"GDRT_POOL": "off"})


@pytest.mark.parametrize("simd", ["portable", "avx2"])
def test_narrower_vector_instructions(check, simd):
    check("joins", "table-plans", ranks=3, env={"GDRT_SIMD": simd})


UCX_SETTINGS = [
    "UCX_TLS=tcp",
    "UCX_TLS=^cma",
    "UCX_RNDV_SCHEME=put_zcopy",
    "UCX_RNDV_SCHEME=get_zcopy",
]


@pytest.mark.parametrize("setting", UCX_SETTINGS)
def test_every_transport_gives_the_same_results(check, setting):
    check(*MOVING_DATA, ranks=4, env=dict([setting.split("=")]))


@pytest.mark.long
@pytest.mark.parametrize("setting", ["UCX_TLS=all", *UCX_SETTINGS])
def test_objects_over_2_gib(check, setting):
    check("huge", ranks=3, env=dict([setting.split("=")]))
