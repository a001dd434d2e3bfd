"""Jobs whose data is several times their budgets. The suites are in programs/memory."""

import random
import re

import pytest
from launch import DIRECT, HOST, REAL_GPU, STAGED, TIMEOUT, program, run

SUITES = program("memory/memory-suites")
MIB = 1 << 20
EVERYDAY = ("tiers", "ranges", "pins", "shuffles")
TCP = {"UCX_TLS": "tcp"}
long = pytest.mark.long


def budgets(host=1, device=1):
    """In MiB."""
    return {"GDRT_HOST_MEMORY": host * MIB, "GDRT_DEVICE_MEMORY": device * MIB}


def surprises(result):
    return [line for line in result.messages if " is spilling " not in line]


def layout(backend, ranks, marks=()):
    return pytest.param(backend, ranks, id=f"{backend.name}-{ranks}", marks=marks)


@pytest.fixture
def check(flags, tmp_path):
    def check_suites(*suites, env=None, rank_env=None, **how):
        """They pass within each worker's budgets, and leave no file behind."""
        __tracebackhide__ = True
        env = budgets() | flags.environment | {"GDRT_SCRATCH_DIR": tmp_path} | (env or {})
        result = run([SUITES, *suites], env=env, rank_env=rank_env, timeout=3 * TIMEOUT, **how)
        output = result.succeeded().stdout + result.stderr
        assert len(re.findall(r"\[  PASSED  \] [1-9]", output)) == len(suites), result
        assert not surprises(result) and result.records("worker"), result
        for worker in result.records("worker"):
            own = env | (rank_env or {}).get(worker.rank, {})
            assert worker.host_peak <= own["GDRT_HOST_MEMORY"], result
            assert worker.device_peak <= own["GDRT_DEVICE_MEMORY"], result
        assert not list(tmp_path.iterdir())
        return result

    return check_suites


def spilled(result):
    """The bytes that left the GPUs, and those that went to disk."""
    workers = result.records("worker")
    return sum(each.off_device for each in workers), sum(each.to_disk for each in workers)


@pytest.mark.parametrize(
    ("backend", "ranks"),
    [
        *(layout(each, ranks) for each in (HOST, REAL_GPU) for ranks in (1, 4)),
        layout(STAGED, 1),
        layout(STAGED, 3),
        layout(DIRECT, 3),
    ],
)
def test_the_smallest_budgets(check, backend, ranks):
    off_device, to_disk = spilled(check(*EVERYDAY, ranks=ranks, backend=backend))
    assert to_disk > 0 and (off_device > 0) == (backend.device == "cuda")


def test_over_tcp(check):
    check(*EVERYDAY, ranks=3, env=TCP | {"GDRT_SCHEDULER_WORKS": "1"})


def test_between_nodes(check, srun):
    check("tiers", "shuffles", "campaign", ranks=6, launcher=srun)


@long
@pytest.mark.parametrize(("host", "device"), [(1, 4), (4, 1), (16, 16)])
def test_other_budgets(check, backend, host, device):
    check(*EVERYDAY, ranks=3, backend=backend, env=budgets(host, device))


@pytest.mark.parametrize("backend", [HOST, pytest.param(STAGED, marks=long)], ids=lambda b: b.name)
def test_one_allocation_for_each_block(check, backend):
    """So that a sanitizer, or the emulator, sees any use of memory whose data has been spilled."""
    check("pins", "campaign", ranks=3, backend=backend, env={"GDRT_POOL": "off"})


@pytest.mark.parametrize(
    ("backend", "spill"),
    [(HOST, "no"), (HOST, "host"), (STAGED, "no"), (DIRECT, "host"), (REAL_GPU, "no")],
    ids=lambda value: getattr(value, "name", value),
)
def test_without_a_disk_a_shuffle_fails_and_states_the_size_needed(check, backend, spill):
    result = check("too-large", ranks=3, backend=backend, env={"GDRT_SPILL": spill})
    off_device, to_disk = spilled(result)
    assert to_disk == 0
    assert (off_device > 0) == (backend.device == "cuda" and spill == "host")
    needed = 8 if backend.device == "cuda" else 4  # four times all of a worker's memory
    assert re.search(rf"^refusal: .* needs about {needed} MiB", result.stdout, re.MULTILINE), result


@pytest.mark.parametrize("backend", [STAGED, REAL_GPU], ids=lambda b: b.name)
def test_gpus_may_spill_to_the_host_alone(check, backend):
    env = budgets(host=16) | {"GDRT_SPILL": "host"}
    off_device, to_disk = spilled(check("off-the-gpu", ranks=3, backend=backend, env=env))
    assert off_device >= 4 * MIB and to_disk == 0


def campaign(backend, seed, marks=()):
    return pytest.param(backend, seed, id=f"{backend.name}-{seed}", marks=marks)


@pytest.mark.parametrize(
    ("backend", "seed"),
    [
        *(campaign(HOST, seed, () if seed < 10 else long) for seed in range(200)),
        *(campaign(STAGED, seed, () if seed < 202 else long) for seed in range(200, 240)),
        *(campaign(DIRECT, seed, () if seed == 242 else long) for seed in range(240, 280)),
        *(campaign(REAL_GPU, seed, () if seed == 280 else long) for seed in range(280, 300)),
    ],
)
def test_no_mix_of_full_senders_and_receivers_deadlocks(check, backend, seed):
    rng, ranks = random.Random(seed), 1 + seed % 5
    sizes = [1, 1, 1, 2, 3, 4]
    rank_env = {rank: budgets(*rng.choices(sizes, k=2)) for rank in range(ranks)}
    env = {"GDRT_TEST_SEED": seed, "GDRT_SCHEDULER_WORKS": rng.randrange(2)}
    env |= TCP if seed % 2 else {}
    result = check("campaign", ranks=ranks, backend=backend, env=env, rank_env=rank_env)
    assert spilled(result)[1] > 0


@pytest.mark.parametrize(
    ("backend", "ranks"),
    [layout(HOST, 3), layout(STAGED, 2), layout(DIRECT, 2, long), layout(REAL_GPU, 1)],
)
def test_an_exchange_finds_room_in_a_full_budget(backend, ranks):
    argv = [program("exchange/exchange-cases"), "crowded"]
    result = run(argv, ranks=ranks, backend=backend, env=budgets(4, 4)).succeeded()
    assert not surprises(result), result
    assert len(result.records("case")) == 3


@pytest.mark.parametrize("status", [0, 7])
@pytest.mark.parametrize(
    ("backend", "ranks"),
    [layout(HOST, 1), layout(HOST, 3), layout(STAGED, 3), layout(DIRECT, 3, long)],
)
def test_shutdown_while_spilling_is_clean(tmp_path, backend, ranks, status):
    env = budgets() | {"GDRT_SCRATCH_DIR": tmp_path}
    result = run([SUITES, "leave", status], ranks=ranks, backend=backend, env=env)
    assert (result.status, surprises(result)) == (status, []), result
    assert status or len(result.records("confirmed")) == 6, result
    assert not list(tmp_path.iterdir())
