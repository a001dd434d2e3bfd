"""gdrt-bench exchange: its sweep, routing and phases, its checks, and its refusals."""

import json
import re
from statistics import median

import pytest
from launch import BUILD, STAGED, run

BENCH = BUILD / "benchmarks/gdrt-bench"
KIB, MIB = 1 << 10, 1 << 20
PATTERNS = ["dense", "neighbours"]
# After a failure mpirun otherwise gives the ranks, which have ended, two seconds to end.
NO_GRACE = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}


def exchange(flags, program=BENCH, **how):
    return run([program, "exchange", *flags.split()], **how)


def the_error(result):
    assert result.status == 1, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    return error


def assert_compared(report, runs):
    ours, mpi = report["seconds"], report["mpi_alltoallv_seconds"]
    assert len(ours) == len(mpi) == runs and min(ours + mpi) > 0
    assert report["speed_vs_mpi"] == pytest.approx(median(mpi) / median(ours))


def test_one_size_beside_mpi(backend):
    memory = "host" if backend.device == "host" else "device"
    flags = f"--bytes 3MiB --memory {memory} --pin --compare-mpi --runs 2 --steps 2 --json"
    report = exchange(flags, ranks=2, backend=backend, check_leaks=True).json()
    assert (report["workers"], report["device"], report["verified"]) == (2, backend.device, True)
    assert (report["pattern"], report["bytes"], report["steps"]) == ("dense", 3 * MIB, 2)
    assert_compared(report, runs=2)


def test_a_sweep_has_each_size_of_each_pattern(launcher):
    ranks = 1 if launcher.name == "alone" else 5
    flags = "--max-bytes 100003 --compare-mpi --steps 2 --json"
    report = exchange(flags, ranks=ranks, launcher=launcher).json()
    assert (report["workers"], report["verified"]) == (ranks, True)
    assert [(row["pattern"], row["peers"], row["bytes"]) for row in report["sizes"]] == [
        (pattern, peers, size)
        for pattern, peers in [("dense", ranks), ("neighbours", min(ranks, 2))]
        for size in [4 * KIB, 16 * KIB, 64 * KIB, 100_003]
    ]
    for row in report["sizes"]:
        assert_compared(row, runs=3)
    assert report["sizes"][3].items() <= report.items()


@pytest.mark.parametrize("size", [0, 5])
def test_sizes_that_leave_some_peers_nothing(size):
    report = exchange(f"--bytes {size} --compare-mpi --steps 2 --json", ranks=3).json()
    assert (report["bytes"], report["verified"]) == (size, True)


def test_small_steps_are_repeated_and_mpi_is_optional():
    report = exchange("--pattern neighbours --factor 2 --max-bytes 16KiB --json").json()
    assert [row["bytes"] for row in report["sizes"]] == [4 * KIB, 8 * KIB, 16 * KIB]
    assert report["pattern"] == "neighbours" and report["steps"] > 1
    assert "mpi_alltoallv_seconds" not in report


@pytest.mark.parametrize(
    ("ranks", "size", "flags", "moved"),
    [(1, 8, "", 0), (4, 32, "--pin", 0.75), (3, 13, "--stay 0.9", 0.1), (2, 1, "--stay 0", 1)],
)
def test_routing_equals_the_plain_version(ranks, size, flags, moved):
    flags += f" --route --records 50_000 --record-size {size} --steps 2 --json"
    report = exchange(flags, ranks=ranks).json()
    assert (report["records"], report["record_size"], report["verified"]) == (50_000, size, True)
    assert report["records_moved"] / ranks / 50_000 == pytest.approx(moved, abs=0.01)
    assert_compared(report, runs=3)


def test_an_empty_phase_beside_a_barrier():
    report = exchange("--phase --runs 4 --steps 10 --json", ranks=3).json()
    phase, barrier = report["seconds"], report["mpi_barrier_seconds"]
    assert (report["workers"], len(phase), len(barrier)) == (3, 4, 4)
    assert report["cost_in_barriers"] == pytest.approx(median(phase) / median(barrier))


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ("--bytes 4KiB", r"  neighbours +4 KiB +2 +[\d.]+ .s +[\d.]+ \w+/s"),
        ("--bytes 4KiB --compare-mpi --markdown", r"\| dense \| 4 KiB .* \| [\d.]+x \| [\d.-]+ \|"),
        ("--route --records 100", r"  libgdrt speed +[\d.]+x"),
        ("--phase", r"  Cost of a phase +[\d.]+ barriers"),
    ],
)
def test_the_report_for_people(flags, line):
    assert re.search(f"^{line}$", exchange(f"{flags} --steps 2").succeeded().stdout, re.M)


@pytest.mark.parametrize(
    ("fault", "flags", "words", "runs_passed"),
    [
        ("arrived", "--bytes 4KiB", "libgdrt, the piece from rank 1 to rank 1 is wrong in", 0),
        ("count", "--bytes 4KiB", "rank 1 counts 257 items from rank 0, which sent 256", 0),
        ("stale", "--bytes 4KiB", "libgdrt, the piece from rank 0 to rank 1 is wrong in", 1),
        ("mpi", "--bytes 4KiB --compare-mpi", "through MPI, the piece from rank 0 to rank 1", 0),
        ("arrived", "--route --records 100 --stay 1", "differ in record 99 of rank 1", 0),
        ("count", "--route --records 100", "give rank 1 different counts", 0),
    ],
)
def test_a_wrong_result_fails_the_job(fault, flags, words, runs_passed):
    corrupt, env = BENCH.with_name("gdrt-bench-corrupt"), NO_GRACE | {"GDRT_TEST_CORRUPT": fault}
    result = exchange(f"{flags} --steps 1 --json", corrupt, ranks=2, env=env)
    assert words in the_error(result)
    report = json.loads(result.stdout)
    assert (report["verified"], len(report["seconds"])) == (False, runs_passed)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("--bytes 2147483649 --compare-mpi", "32-bit counts cannot describe this exchange"),
        ("--max-bytes 16GiB --compare-mpi", "keep --max-bytes under 16GiB"),
        ("--bytes 1000TiB", "GiB; lower --bytes"),
        ("--route --records 2_000_000_000 --record-size 1_000_000", "GiB; lower --records"),
    ],
)
def test_too_much_is_refused_at_once(flags, advice):
    result = exchange(f"{flags} --json", ranks=2, env=NO_GRACE)
    assert advice in the_error(result) and not result.stdout


def test_device_buffers_need_a_gpu():
    result = exchange("--memory device", backend=STAGED, env={"CUDA_EMULATOR_FAIL": "init"})
    assert "--memory device: rank 0, looking for GPUs" in the_error(result)


@pytest.mark.long
def test_the_default_sweep():
    report = exchange("--compare-mpi --json", ranks=2).json()
    sizes = [(pattern, 4 * KIB * 4**i) for pattern in PATTERNS for i in range(9)]
    assert [(row["pattern"], row["bytes"]) for row in report["sizes"]] == sizes
    assert (report["bytes"], report["verified"]) == (256 * MIB, True)


@pytest.mark.long
def test_neighbours_among_64_ranks(srun):
    flags = "--pattern neighbours --bytes 64KiB --compare-mpi --json"
    report = exchange(flags, ranks=64, launcher=srun, timeout=600).json()
    assert (report["workers"], report["peers"], report["verified"]) == (64, 2, True)
