"""gdrt-bench tasks: its figures, its checks, and the peers that it is compared with."""

import json
import re
from statistics import median

import pytest
from launch import BUILD, TESTS, run

BENCH = BUILD / "benchmarks/gdrt-bench"
SMALL = ["tasks", "--tasks", "2000", "--chain-length", "300", "--warmup-runs", "0", "--runs", "1"]
FIGURES = {"tasks_per_s", "map_tasks_per_s", "round_trip_us", "chain_us", "metg_us"}


def check_figures(report, figures, runs):
    assert report["verified"] and set(report["samples"]) == figures
    for figure, samples in report["samples"].items():
        assert len(samples) == runs and min(samples) > 0
        assert report[figure] == pytest.approx(median(samples))


def test_each_figure_is_the_median_of_its_runs():
    report = run([BENCH, *SMALL, "--runs", "2", "--json"], ranks=3, check_leaks=True).json()
    assert (report["workers"], report["tasks"], report["chain_length"]) == (2, 2000, 300)
    check_figures(report, FIGURES, runs=2)
    rates = [2000 / seconds for seconds in report["seconds"]]
    assert report["samples"]["tasks_per_s"] == pytest.approx(rates)
    assert "pending_task_bytes" not in report

    assert report["metg_reached"]
    for metg, curve in zip(report["samples"]["metg_us"], report["metg_curves"], strict=True):
        lengths = [point["granularity_us"] for point in curve]
        efficient = [point["granularity_us"] for point in curve if point["efficiency"] >= 0.5]
        assert min(lengths) <= metg <= min(efficient)


def test_every_measure_runs_on_each_back_end(backend):
    argv = [BENCH, *SMALL, "--scaling", "--generation", "3", "--json"]
    report = run(argv, ranks=4, backend=backend).json()
    assert (report["workers"], report["device"]) == (3, backend.device)
    check_figures(report, FIGURES | {"scaling_ratio", "generation_ratio"}, runs=1)
    assert report["generation_ratio"] >= 1  # nothing beats the ideal
    assert report["pending_tasks"] == 10_000 and report["pending_task_bytes"] > 0
    waves = report["waves"]
    assert waves["tasks"] == 100_000
    assert min(waves["rank_0_bytes"] + waves["worker_bytes"]) > 0


def test_alone_the_report_has_every_figure():
    argv = [BENCH, *SMALL, "--scaling", "--generation", "1", "--markdown"]
    text = run(argv).succeeded().stdout
    for row in [
        r"Workers \| 1",
        r"Calls \| \d+ tasks/s \(\d+-\d+\)",
        r"Round trip \| [\d.]+ us .*",
        r"METG\(50%\) \| [\d.]+ us .*",
        r"1024.00 us \| [\d.]+ us \| [\d.]+% \| \d+",
        r"Generation over ideal \| [\d.]+x .*",
        r"Pending task \| \d+ bytes over all ranks, with 10000 pending",
    ]:
        assert re.search(rf"^\| {row} \|$", text, re.M), text
    assert "Other ranks" not in text


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("link", "the end of the chain is 599, not 300;"),
        ("neighbour", "a value of the stencil's last step is"),
        ("shift", "a result of the generation is"),
    ],
)
def test_a_wrong_result_fails_the_job(fault, complaint):
    argv = [BENCH.with_name("gdrt-bench-corrupt"), *SMALL, "--generation", "1", "--json"]
    result = run(argv, ranks=3, env={"GDRT_TEST_CORRUPT": fault})
    assert result.status == 1, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert complaint in error
    report = json.loads(result.stdout)
    assert (report["verified"], report["tasks_per_s"]) == (False, None)


def test_the_mpi_peer_gives_a_sample_for_each_run():
    report = run([BENCH.with_name("mpi-loop"), "2", "100", "10"], ranks=3).json()
    assert report["workers"] == 2
    for figure in ("tasks_per_s", "deep_tasks_per_s", "round_trip_us", "chain_us"):
        assert len(report["samples"][figure]) == 2 and min(report["samples"][figure]) > 0


@pytest.mark.long
def test_the_comparison_with_starpu(tmp_path):
    if "starpu_tasks.c" not in (BUILD / "compile_commands.json").read_text():
        pytest.skip("this build did not find StarPU, and a test installs nothing")
    sizes = ["--rounds", "1", "--runs", "1", "--tasks", "2000", "--chain-length", "300"]
    argv = [TESTS.parent / "benchmarks/compare", "tasks", "--no-dask", "--build", BUILD, *sizes]
    text = run([*argv, "--chart", tmp_path / "chart.svg"], timeout=900).succeeded().stdout
    (ratio,) = re.findall(r"^  map of empty tasks +StarPU +([\d.,]+x)$", text, re.M)
    assert f">{ratio}</text>" in (tmp_path / "chart.svg").read_text()


@pytest.mark.long
def test_pending_tasks_that_do_not_fit_are_an_error():
    result = run([BENCH, *SMALL, "--scaling"], ranks=3, env={"GDRT_PENDING_MEMORY": "1MiB"})
    assert (result.status, result.stdout) == (1, ""), result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert "raise GDRT_PENDING_MEMORY or lower --tasks" in error


@pytest.mark.long
def test_on_64_ranks(srun):
    report = run([BENCH, *SMALL, "--scaling", "--json"], ranks=64, launcher=srun).json()
    assert report["workers"] == 63
    check_figures(report, FIGURES | {"scaling_ratio"}, runs=1)
