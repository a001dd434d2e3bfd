"""gdrt-bench groupby and sort, their checks, and the peers that tables are compared with."""

import importlib.util
import json
import re

import pytest
from launch import BUILD, TESTS, run

BENCH = BUILD / "benchmarks/gdrt-bench"
ONE_RUN = ["--runs", "1", "--warmup-runs", "0"]
MIB = 1 << 20


def bench(line, workers=2, **how):
    ranks = 1 if workers == 1 else workers + 1
    name, *flags = line.split()
    report = run([BENCH, name, "--json", *ONE_RUN, *flags], ranks=ranks, **how).json()
    assert (report["benchmark"], report["workers"], report["verified"]) == (name, workers, True)
    return report


@pytest.mark.parametrize(("name", "rows_out"), [("groupby", 777), ("sort", 20_000)])
def test_every_back_end(backend, name, rows_out):
    report = bench(f"{name} -c 10_000 --groups 777 --runs 2", backend=backend, check_leaks=True)
    assert (report["device"], report["rows_out"]) == (backend.device, rows_out)
    assert (report["input_bytes"], report["spilled_bytes"]) == (16 * 20_000, 0)
    assert len(report["seconds"]) == 2 and min(report["seconds"]) > 0
    assert report["transports"] or name == "groupby"  # whose few groups may travel inline


@pytest.mark.parametrize(
    ("line", "workers", "groups", "rows_out"),
    [
        ("groupby -c 1_100_000", 1, 1_000_000, 1_000_000),
        ("groupby -c 1000 --scramble-keys", 3, 3000, 3000),
        ("groupby -c 1000 --groups 1", 3, 1, 1),
        ("sort -c 100_000", 1, 100_000, 100_000),
        ("sort -c 1", 3, 3, 3),
        ("sort -c 1000 --groups 2 --dense-keys", 3, 2, 3000),
    ],
)
def test_shapes(line, workers, groups, rows_out):
    report = bench(line, workers)
    assert (report["groups"], report["rows_out"]) == (groups, rows_out)


@pytest.mark.parametrize(
    ("line", "rows_out"),
    [("groupby", 1_000_000), ("sort", 2_097_152), ("sort --groups 3", 2_097_152)],
)
def test_four_times_the_budget(line, rows_out):
    report = bench(f"{line} -c 1_048_576 --host-memory-limit 4MiB")
    assert (report["input_bytes"], report["rows_out"]) == (4 * 2 * 4 * MIB, rows_out)
    for worker in report["placement"]:
        assert worker["host_peak_bytes"] <= 4 * MIB < worker["disk_written_bytes"]


@pytest.mark.parametrize(
    ("name", "title", "rows_out"), [("groupby", "Group-by", 10), ("sort", "Sort", 1000)]
)
def test_the_report(name, title, rows_out):
    argv = [BENCH, name, "-c", "1000", "--groups", "10", "--markdown"]
    lines = run(argv).succeeded().stdout.splitlines()
    assert lines[0] == f"## {title} benchmark"
    assert {"| Groups | 10 |", f"| Rows out | {rows_out} |"} < {*lines}


@pytest.mark.parametrize(
    ("line", "fault", "flaw"),
    [
        ("groupby --groups 100", "value", "100 rows with checksum"),
        ("groupby --groups 100", "swap", "100 rows with checksum"),
        ("groupby --groups 100", "drop", ", not 100 with"),
        ("sort", "swap", "2000 rows with checksum"),
        ("sort", "drop", ", not 2000 with"),
        ("sort", "order", "row 1 of partition 0 is out of order"),
        ("sort --groups 10", "order", "row 1 of partition 0 is out of order"),
        ("sort", "mirror", "row 0 of partition 1 is out of order"),
    ],
)
def test_a_wrong_result_fails_the_job(line, fault, flaw):
    argv = [BENCH.with_name("gdrt-bench-corrupt"), *line.split(), "-c", "1000", "--json"]
    result = run(argv, ranks=3, env={"GDRT_TEST_CORRUPT": fault})
    assert result.status == 1, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert "warm-up run 1 gave a wrong result: " in error and flaw in error
    assert json.loads(result.stdout)["verified"] is False


@pytest.mark.long
def test_the_peers_get_the_same_answers():
    """The program fails unless every engine's checksum agrees."""
    if not importlib.util.find_spec("polars"):
        pytest.skip("benchmarks/compare has not installed Polars yet, and a test installs nothing")
    cases = ["merge", "merge-scrambled", "merge-strings", "groupby", "groupby-scrambled", "sort"]
    sizes = ["-c", "10_001", "--groups", "999", "--rounds", "1", "--runs", "1"]
    argv = [TESTS.parent / "benchmarks/compare", "--build", BUILD, *sizes, *cases]
    text = run(argv, timeout=900).succeeded().stdout
    ratios = re.findall(r"^  (\S+) +(\w+) +[\d.,]+x$", text, re.M)
    assert ratios == [(case, peer) for case in cases for peer in ("DuckDB", "Polars", "Dask")]
