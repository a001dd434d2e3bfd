"""gdrt-bench merge: its row counts, its checks, its reports, and the flags that users pass."""

import json
import re
import subprocess

import pytest
from launch import BUILD, DIRECT, MPIRUN, STAGED, TESTS, run

BENCH = BUILD / "benchmarks/gdrt-bench"
ONE_RUN = ["--runs", "1", "--warmup-runs", "0"]
MIB = 1 << 20
USERS_FLAGS = """
    -c 50_000_000 --frac-match 0.3 --protocol ucx --interface hsn0 --disable-rmm-pool
    --markdown --all-to-all --runs 10
"""


def merge(*flags, workers=2, **how):
    """One worker runs alone, and more under mpirun."""
    ranks = 1 if workers == 1 else workers + 1
    report = run([BENCH, "merge", "--json", *flags], ranks=ranks, **how).json()
    assert report["verified"] is True
    assert report["workers"] == workers
    return report


def rows_by_formula(rows, base_chunks, other_chunks, fraction):
    drawn = other_chunks * max(int(rows // other_chunks * fraction), 1)
    extra_chunks = min(max(base_chunks - other_chunks, 0), other_chunks)
    return min(base_chunks, other_chunks) * drawn + extra_chunks * (rows - drawn)


@pytest.mark.parametrize(
    ("rows", "workers", "rows_out"),
    [
        ("1_000_000", 1, 300_000),
        ("1_000_000", 3, 899_991),
        ("1_000_000", 7, 2_099_993),
        pytest.param("10_000_000", 2, 6_000_000, marks=pytest.mark.long),
    ],
)
def test_known_row_counts(rows, workers, rows_out):
    assert merge("-c", rows, *ONE_RUN, workers=workers)["rows_out"] == rows_out


@pytest.mark.parametrize("join", ["shuffle", "broadcast"])
@pytest.mark.parametrize(("base", "other"), [(2, 5), (5, 3), (7, 2)])
def test_unequal_chunk_counts(base, other, join):
    chunks = [f"--base-chunks={base}", f"--other-chunks={other}"]
    report = merge("--chunk-size=10_007", *chunks, f"--{join}-join", *ONE_RUN)
    assert report["rows_out"] == rows_by_formula(10_007, base, other, 0.3)
    assert report["input_bytes"] == 16 * 10_007 * (base + other)
    assert report["join"] == join


@pytest.mark.parametrize(("fraction", "rows_out"), [("0", 0), ("1e-9", 4), ("1", 20_000)])
def test_extreme_fractions(fraction, rows_out):
    assert merge("-c10000", "--frac-match", fraction, *ONE_RUN)["rows_out"] == rows_out


def test_scrambled_keys_on_every_back_end(backend):
    flags = ["-c", "20_000", "--scramble-keys", "--no-shuffle", "--seed", "7", *ONE_RUN]
    report = merge(*flags, backend=backend, check_leaks=True)
    assert (report["device"], report["rows_out"]) == (backend.device, 12_000)
    assert (report["scramble_keys"], report["redistributed"], report["seed"]) == (True, False, 7)


@pytest.mark.parametrize("join", ["shuffle", "broadcast"])
def test_string_keys_on_every_back_end(backend, join):
    report = merge("-c", "5000", "--string-keys", f"--{join}-join", *ONE_RUN, backend=backend)
    assert (report["string_keys"], report["rows_out"]) == (True, 3000)


def test_json_is_one_object_that_describes_the_timed_runs():
    report = merge("-c", "100_000", "--runs", "4", "--warmup-runs", "2", "--markdown")
    assert (report["device"], report["rows_out"], report["spilled_bytes"]) == ("host", 60_000, 0)
    assert len(report["seconds"]) == 4 and min(report["seconds"]) > 0
    assert len(report["warmup_seconds"]) == 2
    assert report["transports"] and "tcp" not in report["transports"]
    pairs = report["pairs"]
    assert [(pair["from_rank"], pair["to_rank"]) for pair in pairs] == [(1, 2), (2, 1)]
    for pair in pairs:
        # In each of the four timed runs, a worker sends half of its two chunks.
        assert pair["bytes"] == pytest.approx(4 * 16 * 100_000, rel=0.1)
        low, median, high = pair["rate_quartiles"]
        assert 0 < low <= median <= high
    assert len(report["peak_memory_bytes"]) == 4
    peak = report["peak_memory_bytes"][-1]
    assert peak > sum(worker["process_peak_bytes"] for worker in report["placement"])
    assert report["peak_memory_ratio"] == pytest.approx(peak / (32 * 100_000 * 2))


def test_a_working_rank_0_is_counted_once():
    report = merge("-c", "1000", *ONE_RUN, workers=1)
    assert report["peak_memory_bytes"] == [report["placement"][0]["process_peak_bytes"]]


def test_protocol_tcp_uses_tcp():
    assert merge("-c", "100_000", "--protocol", "tcp", *ONE_RUN)["transports"] == ["tcp"]


def test_the_users_own_transports_win_over_protocol_tcp():
    flags = ["-c", "100_000", "--protocol=tcp", *ONE_RUN]
    transports = merge(*flags, env={"UCX_TLS": "sm,tcp"})["transports"]
    assert transports and "tcp" not in transports


def test_the_worker_type_overrides_the_environment():
    assert merge("-c", "1000", "-t", "cpu", *ONE_RUN, workers=1, backend=STAGED)["device"] == "host"


@pytest.mark.parametrize(
    ("flags", "mebibytes"),
    [
        ("--rmm-pool-size 16MiB", 16),
        ("--rmm-pool-size 16MiB --disable-rmm-pool", 24),
        ("--rmm-pool-size 16MiB --device-memory-limit 32MiB", 16),
        ("--rmm-pool-size 16MiB --device-memory-limit 32MiB --disable-rmm-pool", 32),
        ("--rmm-pool-size 32MiB --device-memory-limit 16MiB", 16),
        ("--rmm-pool-size 32MiB --device-memory-limit 0", 32),
        ("--device-memory-limit auto", 24),
    ],
)
def test_the_smaller_of_the_pool_and_the_limit_is_the_gpus_budget(flags, mebibytes):
    how = {"workers": 1, "backend": STAGED, "env": {"GDRT_DEVICE_MEMORY": "24MiB"}}
    (worker,) = merge("-c", "100", *ONE_RUN, *flags.split(), **how)["placement"]
    assert worker["device_budget_bytes"] == mebibytes * MIB


def test_the_smaller_of_two_shares_is_the_gpus_budget():
    def budget(flags):
        report = merge("-c", "100", *ONE_RUN, *flags.split(), workers=1, backend=STAGED)
        return report["placement"][0]["device_budget_bytes"]

    assert budget("--rmm-pool-size 1% --device-memory-limit 0.02") == budget("--rmm-pool-size 1%")


@pytest.mark.parametrize(
    ("flag", "mebibytes"),
    [("--host-memory-limit=16MiB", 16), ("--memory-limit=32MiB", 32), ("--memory-limit=auto", 24)],
)
def test_the_hosts_budget(flag, mebibytes):
    report = merge("-c", "100", *ONE_RUN, flag, workers=1, env={"GDRT_HOST_MEMORY": "24MiB"})
    assert report["placement"][0]["host_budget_bytes"] == mebibytes * MIB


@pytest.mark.parametrize(
    ("rows", "flags"),
    [(524_288, []), (524_288, ["--broadcast-join"]), (246_724, ["--string-keys"])],
)
def test_four_times_the_host_budget(rows, flags):
    report = merge(f"-c{rows}", "--host-memory-limit=4MiB", *flags, *ONE_RUN)
    assert report["input_bytes"] >= 4 * 2 * 4 * MIB
    assert report["rows_out"] == rows_by_formula(rows, 2, 2, 0.3)
    for worker in report["placement"]:
        assert worker["host_peak_bytes"] <= 4 * MIB < worker["disk_written_bytes"]


@pytest.mark.parametrize(
    ("backend", "rows", "flags"),
    [
        pytest.param(STAGED, 131_072, [], id="staged"),
        pytest.param(DIRECT, 131_072, [], id="direct", marks=pytest.mark.long),
        pytest.param(STAGED, 61_681, ["--string-keys"], id="strings", marks=pytest.mark.long),
    ],
)
def test_four_times_the_device_budget(backend, rows, flags):
    report = merge(f"-c{rows}", "--device-memory-limit=1MiB", *flags, *ONE_RUN, backend=backend)
    assert report["input_bytes"] >= 4 * 2 * MIB
    assert report["rows_out"] == rows_by_formula(rows, 2, 2, 0.3)
    assert report["spilled_bytes"] > 0
    assert all(worker["device_peak_bytes"] <= MIB for worker in report["placement"])


def test_compare_spill_reports_the_slow_down_and_each_workers_peak():
    sizes = ["--budget", "4", "--rounds", "1", "--runs", "1"]
    argv = [TESTS.parent / "benchmarks/compare-spill", "--build", BUILD, *sizes]
    text = run(argv).succeeded().stdout
    assert "\nmerge, of 32.0 MiB\n" in text
    assert re.search(r"^  Slow-down +[\d.]+x \(target: at most 4x; \w+\)$", text, re.M)
    assert re.search(r"^  Spilled in a run +[1-9][\d.]+ MiB", text, re.M)
    peaks = re.findall(
        r"^  Worker (\d)'s peak +[\d.]+ MiB resident .* at most 68.0 MiB", text, re.M
    )
    assert peaks == ["0", "1"]


def test_the_text_report():
    text = run([BENCH, "merge", "-c", "100_000"], ranks=3).succeeded().stdout
    assert re.findall(r"^  (warm-up|\d) +[\d.]+ ms +[\d.]+ \w+/s", text, re.M) == [
        "warm-up",
        *"123",
    ]
    assert re.search(r"^  Rows out +60000$", text, re.M)
    assert re.search(r"^  Wall time +[\d.]+ ms \+/- [\d.]+ ms", text, re.M)
    pairs = re.findall(r"^ +(\d) +(\d)(?: +[\d.]+ \w+/s){3} +[\d.]+ MiB", text, re.M)
    assert pairs == [("1", "2"), ("2", "1")]


def test_markdown_shows_the_users_text_literally():
    argv = [BENCH, "merge", "-c", "1000", "--markdown", *ONE_RUN]
    text = run(argv, env={"UCX_TLS": "^<b>|*x*"}).succeeded().stdout
    assert r"| UCX\_TLS | ^\<b\>\|\*x\* |" in text.splitlines()


@pytest.fixture
def network_with_hsn0():
    """A command prefix that enters a network namespace of its own, which has an hsn0."""
    steps = [
        "mount -t sysfs sysfs /sys",  # where UCX looks for devices
        "ip link set lo up",
        "ip link add hsn0 type veth peer name wire",
        "ip address add 192.0.2.1/24 dev hsn0",
        "ip link set wire up",
        "ip link set hsn0 up",
        'exec "$@"',
    ]
    prefix = [
        "unshare",
        "--map-root-user",
        "--net",
        "--mount",
        "sh",
        "-c",
        " && ".join(steps),
        "sh",
    ]
    trial = subprocess.run([*prefix, "true"], capture_output=True, text=True, timeout=60)
    if trial.returncode != 0:
        pytest.skip(f"cannot make a network namespace: {trial.stderr.strip()}")
    return prefix


def test_the_users_flag_line_as_typed(network_with_hsn0):
    mpirun = MPIRUN.command(4)
    argv = [*network_with_hsn0, *mpirun, BENCH, "merge", *USERS_FLAGS.split(), "-c", "30_000"]
    lines = run(argv, env={"UCX_NET_DEVICES": None}).succeeded().stdout.splitlines()
    assert lines[0] == "## Merge benchmark"
    assert {"| Interface | hsn0 |", "| Connected first | yes |", "| Rows out | 27000 |"} < {*lines}
    assert sum(bool(re.match(r"\| \d+ \| [\d.]+ ms \|", line)) for line in lines) == 10
    assert sum(bool(re.match(r"\| \d \| \d \|", line)) for line in lines) == 3 * 2


@pytest.mark.parametrize(
    ("fault", "flags", "rows_out"),
    [("value", [], 600), ("swap", [], 600), ("drop", [], 598), ("text", ["--string-keys"], 600)],
)
def test_a_wrong_result_fails_the_job(fault, flags, rows_out):
    argv = [BENCH.with_name("gdrt-bench-corrupt"), "merge", "-c", "1000", "--json", *flags]
    result = run(argv, ranks=3, env={"GDRT_TEST_CORRUPT": fault})
    assert result.status == 1, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert f"warm-up run 1 gave a wrong result: {rows_out} rows" in error
    assert json.loads(result.stdout)["verified"] is False
