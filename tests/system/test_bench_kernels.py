"""gdrt-kernel-bench, which checks each kernel's result itself."""

import re

import pytest
from launch import BUILD, REAL_GPU, STAGED, run

COMMAND = [BUILD / "benchmarks/gdrt-kernel-bench", BUILD / "lib/libgdrt-cuda.so"]
KERNELS = "copy,partition,partition by range,join,group-by,sort,concatenate,route"


@pytest.mark.parametrize("gpu", [STAGED, REAL_GPU], ids=lambda backend: backend.name)
def test_every_kernel_is_reported_against_the_copy(gpu):
    report = run([*COMMAND, 3001], backend=gpu, timeout=600).succeeded_quietly().stdout
    shares = dict(re.findall(r"^([a-z -]+?) +[\d. ]+ (\d+)%$", report, re.MULTILINE))
    assert (",".join(shares), shares["copy"]) == (KERNELS, "100")
