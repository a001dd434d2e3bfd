"""The merge at the size of a real job."""

import pytest
from launch import BUILD, STAGED, run

MERGE = [BUILD / "benchmarks/gdrt-bench", "merge", "--json"]


def test_64_ranks_on_four_nodes(srun):
    report = run([*MERGE, "-c", "100_000"], ranks=64, launcher=srun, timeout=600).json()
    assert (report["workers"], report["verified"]) == (63, True)
    assert report["rows_out"] == 63 * 63 * int(100_000 // 63 * 0.3)
    assert len({worker["host"] for worker in report["placement"]}) == 4
    assert len(report["pairs"]) == 63 * 62


def test_four_gpus_and_a_scheduler():
    auto = {"GDRT_DEVICE": None}
    report = run([*MERGE, "-c", "100_000"], ranks=5, backend=STAGED.with_gpus(4), env=auto).json()
    assert (report["workers"], report["device"], report["verified"]) == (4, "cuda", True)
    assert report["rows_out"] == 120_000


@pytest.mark.long
def test_16_gpus_on_four_nodes(srun):
    how = {"launcher": srun, "backend": STAGED.with_gpus(4), "env": {"GDRT_SCHEDULER_WORKS": "1"}}
    report = run([*MERGE, "-c", "20_000"], ranks=16, timeout=600, **how).json()
    assert (report["workers"], report["device"], report["verified"]) == (16, "cuda", True)
    assert len({(worker["host"], worker["gpu"]) for worker in report["placement"]}) == 16


def test_host_and_gpu_workers_join_the_same_tables():
    host_worker = {2: {"GDRT_DEVICE": "host"}}
    report = run([*MERGE, "-c", "30_000"], ranks=4, backend=STAGED, rank_env=host_worker).json()
    assert (report["verified"], report["rows_out"]) == (True, 27_000)
    assert [bool(worker["gpu"]) for worker in report["placement"]] == [True, False, True]
