"""gdrt-bench shuffle: what it moves, its checks, and its comparison with MPI."""

import json
import re
from statistics import median

import pytest
from launch import BUILD, run

BENCH = BUILD / "benchmarks/gdrt-bench"
MIB = 1 << 20


def test_each_pair_moves_its_share_beside_mpi(backend):
    argv = [BENCH, "shuffle", "--bytes", "3MiB", "--compare-mpi", "--runs", "2", "--json"]
    report = run(argv, ranks=4, backend=backend, check_leaks=True).json()
    assert (report["workers"], report["device"], report["verified"]) == (3, backend.device, True)
    assert [pair["bytes"] for pair in report["pairs"]] == [2 * MIB] * 6
    for mpi, ratio in [
        ("mpi_alltoallv_seconds", "speed_vs_mpi"),
        ("mpi_alltoallv_remote_seconds", "speed_vs_mpi_remote"),
    ]:
        assert len(report[mpi]) == len(report["seconds"]) == 2
        assert min(report[mpi]) > 0
        assert report[ratio] == pytest.approx(median(report[mpi]) / median(report["seconds"]))


@pytest.mark.parametrize("size", [0, 5, 100_003])
def test_sizes_that_do_not_divide(size):
    report = run([BENCH, "shuffle", f"--bytes={size}", "--compare-mpi", "--json"], ranks=4).json()
    assert (report["bytes"], report["verified"]) == (size, True)


def test_four_times_the_budget(backend):
    limits = ["--host-memory-limit=4MiB", "--device-memory-limit=4MiB"]
    argv = [BENCH, "shuffle", f"--bytes={16 * MIB + 3}", *limits, "--runs=1", "--json"]
    report = run(argv, ranks=4, backend=backend).json()
    assert report["verified"] is True
    assert [pair["bytes"] for pair in report["pairs"]] == pytest.approx([16 * MIB / 3] * 6, abs=24)
    for worker in report["placement"]:
        assert max(worker["host_peak_bytes"], worker["device_peak_bytes"]) <= 4 * MIB
        assert worker["disk_written_bytes"] > 4 * MIB


def test_mpi_needs_the_buffers_in_memory():
    argv = [BENCH, "shuffle", "--bytes=8MiB", "--host-memory-limit=4MiB", "--compare-mpi"]
    result = run(argv, ranks=3)
    assert (result.status, result.stdout) == (1, ""), result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert "MPI_Alltoallv" in error and "GDRT_HOST_MEMORY" in error


def test_no_data_gives_no_memory_ratio():
    text = run([BENCH, "shuffle", "--bytes", "0"]).succeeded().stdout
    assert re.search(r"^  Peak memory +[\d.]+ MiB resident over all ranks$", text, re.M)
    assert "infx" not in text


def test_alone_nothing_moves():
    report = run([BENCH, "shuffle", "--bytes", "1MB", "--json"]).json()
    assert (report["workers"], report["verified"], report["pairs"]) == (1, True, [])
    assert "mpi_alltoallv_seconds" not in report


def test_the_report_says_what_was_checked_and_compared():
    argv = [BENCH, "shuffle", "--bytes", "1MiB", "--compare-mpi", "--markdown"]
    text = run(argv, ranks=3).succeeded().stdout
    assert "| Verified | every byte of a last, untimed run; samples of each piece" in text
    assert re.search(r"^\| libgdrt speed \| 1.00x \| [\d.]+x \| [\d.]+x \|$", text, re.M)


@pytest.mark.parametrize(("ranks", "env"), [(1, {}), (3, {"GDRT_SCHEDULER_WORKS": "1"})])
def test_mpi_is_not_compared_from_a_worker_on_rank_0(ranks, env):
    result = run([BENCH, "shuffle", "--bytes", "1MiB", "--compare-mpi"], ranks=ranks, env=env)
    assert (result.status, result.stdout) == (1, ""), result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert "--compare-mpi" in error and "GDRT_SCHEDULER_WORKS" in error


@pytest.mark.parametrize(
    ("fault", "offset", "runs_passed"), [("end", MIB // 2 - 8, 0), ("byte", 8, 3)]
)
@pytest.mark.parametrize("budget", ["auto", "2MiB"], ids=["whole", "in-steps"])
def test_a_wrong_byte_fails_the_job(fault, offset, runs_passed, budget):
    argv = [BENCH.with_name("gdrt-bench-corrupt"), "shuffle", "--bytes", "1MiB", "--json"]
    result = run([*argv, "--memory-limit", budget], ranks=3, env={"GDRT_TEST_CORRUPT": fault})
    assert result.status == 1, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert f"from worker 1 to worker 0 is wrong in the word at byte {offset};" in error
    report = json.loads(result.stdout)
    assert (report["verified"], len(report["seconds"])) == (False, runs_passed)
