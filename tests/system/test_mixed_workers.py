"""Kinds that have only a CUDA function, in jobs where not every worker has a GPU."""

import pytest
from launch import DIRECT, STAGED, program, run

MIXED = program("jobs/mixed")
WAYS = ["free", "retried", "child", "input-on-host", "combine", "split-and-combine"]


@pytest.mark.parametrize(
    ("backend", "devices"),
    [(STAGED, ["host", "cuda", "host", "cuda"]), (DIRECT, ["cuda", "host"])],
    ids=["two-of-each", "one-of-each"],
)
def test_a_cuda_kind_runs_only_on_gpu_workers(backend, devices):
    rank_env = {worker + 1: {"GDRT_DEVICE": device} for worker, device in enumerate(devices)}
    result = run([MIXED, "some-gpus"], ranks=len(devices) + 1, backend=backend, rank_env=rank_env)
    assert [each.which for each in result.succeeded().records("function")] == devices
    gpu_workers = [worker for worker, device in enumerate(devices) if device == "cuda"]
    for how in WAYS:
        workers = [each.worker for each in result.records("ran", how=how)]
        assert workers and set(workers) <= set(gpu_workers), how
        if "combine" in how:
            assert workers == [gpu_workers[i % len(gpu_workers)] for i in range(len(workers))]


@pytest.mark.parametrize("ranks", [1, 3])
def test_without_a_gpu_worker_its_submission_fails(ranks):
    run([MIXED, "no-gpus"], ranks=ranks).succeeded_quietly()
