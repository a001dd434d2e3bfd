"""Each worker's account of its memory: its tiers, its process's own, and what a job says of it."""

import re
import socket

import pytest
from launch import BUILD, REAL_GPU, SANITIZED, STAGED, program, run, start

KIB, MIB = 1 << 10, 1 << 20
ACCOUNT = program("jobs/account")
BENCH = BUILD / "benchmarks/gdrt-bench"
SIZE = r"[\d.]+ \w+"
HOST_NAME = re.escape(socket.gethostname())
SPILLING = {"GDRT_HOST_MEMORY": "8MiB"}

measures_own_memory = pytest.mark.skipif(
    bool(SANITIZED), reason="a sanitizer's shadow and quarantine count as the process's own memory"
)


def blamed(result):
    return [(growth.kind, growth.tasks) for growth in result.records("growth", when="end")]


def check_leak(result, kind, size, count):
    __tracebackhide__ = True
    assert blamed(result.succeeded_quietly()) == [(kind, count)], result
    (growth,) = result.records("growth")
    (process,) = result.records("process")
    (pools,) = result.records("pools")
    assert growth.bytes == pytest.approx(size * count, rel=0.25), result
    assert 0 < process.own_start < process.own - 0.95 * size * count, result
    assert process.own < process.resident <= process.peak, result
    assert pools.host_held < size * count, result


@measures_own_memory
@pytest.mark.parametrize(
    ("how", "size", "count", "ranks"),
    [
        ("malloc", 200, 100_000, 1),
        ("malloc", 4 * KIB, 8000, 2),
        ("mmap", 4 * KIB, 8000, 1),
        ("malloc", 64 * KIB, 500, 1),
        ("malloc", 4 * MIB, 16, 2),
    ],
)
def test_the_leaking_kind_is_named_among_innocent_ones(how, size, count, ranks):
    check_leak(run([ACCOUNT, "leak", how, size, count], ranks=ranks), "leaky", size, count)


@measures_own_memory
def test_a_child_leaks_and_not_the_task_that_holds_memory_while_it_waits():
    check_leak(run([ACCOUNT, "nested", 32 * KIB, 1000]), "leaky", 32 * KIB, 1000)


@measures_own_memory
def test_a_waiting_task_leaks_and_not_its_children():
    check_leak(run([ACCOUNT, "parent", 64 * KIB, 500]), "leaky_parent", 64 * KIB, 500)


@measures_own_memory
def test_pool_memory_and_what_is_freed_are_nobodys_leak():
    result = run([ACCOUNT, "innocent"], ranks=2).succeeded_quietly()
    assert not result.records("growth"), result
    for process in result.records("process"):
        assert process.own == pytest.approx(process.own_start, abs=12 * MIB), result
    (pools,) = result.records("pools", when="end")
    assert pools.host_held >= pools.host_peak >= 64 * MIB
    assert pools.host_used >= 500 * 64 * KIB
    assert result.records("process", when="end")[0].peak >= 128 * MIB


@measures_own_memory
def test_a_drivers_leak_is_the_processs_but_no_kinds():
    result = run([ACCOUNT, "driver", 48]).succeeded_quietly()
    (process,) = result.records("process")
    assert process.own >= process.own_start + 47 * MIB and not blamed(result), result


def leak_warning(rank, budget, during):
    return (
        rf"gdrt: warning: rank {rank} \({HOST_NAME}\): the process has {SIZE} of memory of its "
        rf"own, beside the runtime's {SIZE} \(budget {budget}\), and {SIZE} of that came during "
        rf"{during}; look for a leak there, or in a library that it calls"
    )


@measures_own_memory
@pytest.mark.parametrize(("mibs", "warns"), [(32, False), (128, True)])
def test_one_warning_once_a_leak_threatens_the_ranks_share(mibs, warns):
    env = {"SLURM_MEM_PER_NODE": 512, "GDRT_HOST_MEMORY": "192MiB", "GDRT_LOG": "warn"}
    result = run([ACCOUNT, "leak", "malloc", MIB, mibs], ranks=2, env=env).succeeded()
    assert result.records("process")[0].share == 256 * MIB
    assert len(result.messages) == warns, result
    expected = leak_warning(1, "192 MiB", r"\d+ tasks of kind 'leaky'")
    for line in result.messages:
        assert re.fullmatch(expected + "; .*lower GDRT_HOST_MEMORY.* share of 256 MiB", line)


@measures_own_memory
def test_a_task_that_is_about_to_be_killed_is_named_while_it_runs(flags):
    with start(
        [ACCOUNT, "endless", 120], env=flags.environment | {"SLURM_MEM_PER_NODE": 128}
    ) as job:
        warning = leak_warning(0, SIZE, "a task of kind 'endless' that is still running")
        job.await_output(warning, on_stderr=True)
        flags.raise_flag("seen")
        assert len(job.wait(60).succeeded().messages) == 1


@measures_own_memory
@pytest.mark.parametrize(
    ("size", "count", "warns"),
    [(4 * MIB, 270, True), pytest.param(540 * MIB, 2, False, marks=pytest.mark.long)],
    ids=["steadily", "at-once"],
)
def test_with_memory_to_spare_only_steady_growth_gets_a_warning(size, count, warns):
    result = run([ACCOUNT, "leak", "malloc", size, count], env={"GDRT_HOST_MEMORY": "64MiB"})
    if result.succeeded().records("process")[0].share < 1280 * MIB:
        pytest.skip("this machine has no memory to spare")
    assert len(result.messages) == warns, result
    for line in result.messages:
        assert re.fullmatch(leak_warning(0, "64 MiB", r"\d+ tasks of kind 'leaky'"), line)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_disks_figures_and_one_line_for_the_job(ranks):
    result = run([ACCOUNT, "spill", "host", 32], ranks=ranks, env=SPILLING | {"GDRT_LOG": "info"})
    (line,) = result.succeeded().messages
    assert re.fullmatch(
        rf"gdrt: rank \d \({HOST_NAME}\) is spilling to disk, .* budget of 8 MiB; "
        r".*raise GDRT_HOST_MEMORY.*",
        line,
    )
    made, ended = (result.records("spills", when=when) for when in ("made", "end"))
    assert len(made) == max(ranks - 1, 1)
    for before, after in zip(made, ended, strict=True):
        assert 24 * MIB <= before.used <= before.peak <= before.written <= 32 * MIB, result
        assert (before.device, before.read) == (0, 0), result
        assert 24 * MIB <= after.read <= 64 * MIB and after.peak >= before.peak, result
    for pools in result.records("pools"):
        assert 4 * MIB <= pools.host_peak <= pools.host_budget == 8 * MIB
        assert (pools.device_budget, pools.device_peak, pools.device_held) == (0, 0, 0)


def test_spilling_is_no_warning():
    env = SPILLING | {"GDRT_LOG": "warn"}
    result = run([ACCOUNT, "spill", "host", 32], ranks=2, env=env).succeeded_quietly()
    assert result.records("spills")[0].written > 0


@pytest.mark.parametrize("backend", [STAGED, REAL_GPU], ids=lambda backend: backend.name)
def test_the_gpus_figures_and_no_line_until_the_disk_is_used(backend):
    env = {"GDRT_DEVICE_MEMORY": "8MiB", "GDRT_LOG": "info"}
    result = run([ACCOUNT, "spill", "device", 16], backend=backend, env=env).succeeded_quietly()
    (pools,), (spills,) = (result.records(label, when="made") for label in ("pools", "spills"))
    assert 4 * MIB <= pools.device_peak <= pools.device_held <= pools.device_budget == 8 * MIB
    assert 8 * MIB <= spills.device <= 16 * MIB and pools.host_peak >= 8 * MIB
    assert (spills.written, spills.peak) == (0, 0)


@pytest.mark.parametrize("ranks", [1, 3])
def test_each_worker_logs_its_account_for_debugging(ranks):
    result = run([ACCOUNT, "spill", "host", 16], ranks=ranks, env=SPILLING | {"GDRT_LOG": "debug"})
    accounts = re.findall(
        rf"^gdrt: rank (\d) .*: host peak {SIZE} of 8 MiB, with {SIZE} held; disk peak [\d.]+ MiB, "
        rf"with [\d.]+ MiB written and [\d.]+ MiB read; process peak {SIZE}; own memory {SIZE}",
        result.succeeded().stderr,
        re.M,
    )
    assert sorted(map(int, accounts)) == sorted({each.rank for each in result.records("pools")})


@measures_own_memory
def test_the_logged_account_names_the_leaking_kind():
    result = run([ACCOUNT, "leak", "malloc", MIB, 32], env={"GDRT_LOG": "debug"}).succeeded()
    assert re.search(r"at the start; 3[\d.]+ MiB more during 'leaky'$", result.stderr, re.M)


SPILLING_BENCHMARKS = [
    ["merge", "-c", "300_000"],
    ["groupby", "-c", "400_000", "--groups", "200_000"],
    ["sort", "-c", "400_000"],
]


@pytest.mark.parametrize("argv", SPILLING_BENCHMARKS, ids=lambda argv: argv[0])
def test_a_benchmark_reports_what_it_spilled(argv):
    report = run([BENCH, *argv, "--runs", 2, "--json"], ranks=3, env=SPILLING).json()
    workers = report["placement"]
    assert report["spilled_bytes"] == sum(worker["disk_written_bytes"] for worker in workers)
    assert report["spilled_bytes"] > sum(report["run_spilled_bytes"])
    assert len(report["run_read_back_bytes"]) == 2 and min(report["run_read_back_bytes"]) > 0
    for worker in workers:
        assert 0 < worker["host_peak_bytes"] <= worker["host_budget_bytes"] == 8 * MIB
        assert worker["disk_peak_bytes"] > 0 and worker["disk_read_bytes"] > 0
        assert 0 < worker["own_bytes"] < worker["process_peak_bytes"]
        assert not any(worker[f"device_{key}_bytes"] for key in ("budget", "peak", "spilled"))


@pytest.mark.parametrize(("flags", "gap"), [([], " +"), (["--markdown"], r" \| ")])
def test_a_benchmarks_report_has_a_table_of_memory(flags, gap):
    text = run([BENCH, "merge", "-c", "300_000", *flags], env=SPILLING).succeeded().stdout
    titles = "Rank,GPU budget,GPU peak,Host budget,Host peak,Disk peak,Spilled,Process peak,Own"
    assert re.search(titles.replace(",", gap), text), text
    assert re.search(gap.join(["0", "-", "-", "8 MiB", *[SIZE] * 5]), text), text
    assert re.search(rf"Spilled{gap}{SIZE} in all; a timed run spills {SIZE}, and reads", text)
