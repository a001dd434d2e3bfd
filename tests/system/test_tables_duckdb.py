"""Tables against DuckDB, through pyarrow. The cases are in tables/, and a job runs many."""

import re
import subprocess
import sys

import pytest
from launch import BUILD, DIRECT, HOST, REAL_GPU, SANITIZED, STAGED, TESTS, TIMEOUT, run

pytestmark = pytest.mark.skipif(
    SANITIZED == "thread", reason="ThreadSanitizer cannot see how pyarrow and DuckDB synchronize"
)

EVERYDAY = ("operations", "plans", "forms", "errors")
BUDGET = 32 << 20


def on(backend, workers, marks=()):
    """No workers stands for one in the driver's process."""
    return pytest.param(backend, workers, id=f"{backend.name}-{workers or 'alone'}", marks=marks)


def sanitizer_runtime():
    """Python is not built with it. It looks for C++'s throw as it starts, so that comes too."""
    if "address" not in SANITIZED:
        return None
    listing = subprocess.check_output(["ldd", BUILD / "lib/libgdrt.so"], text=True)
    found = re.search(r"=> (\S*asan\S*)", listing)
    if not found:
        pytest.skip("Python cannot load this build, whose AddressSanitizer is not a shared library")
    return f"{found[1]}:libstdc++.so.6"


def check_suites(backend, workers, suites, seed=0, share="0/1", env=None):
    """Each layout has seeds of its own."""
    __tracebackhide__ = True
    argv = [sys.executable, TESTS / "system/tables/main.py", f"{backend.name}-{workers}-{seed}"]
    result = run(
        [*argv, share, *suites],
        ranks=workers + 1,
        backend=backend,
        preload=sanitizer_runtime(),
        env=({"LSAN_OPTIONS": "detect_leaks=0"} if SANITIZED else {}) | (env or {}),
        timeout=8 * TIMEOUT,  # the emulator may have every kernel to compile
    ).succeeded()
    assert not [failed.case for failed in result.records("failed")], result.stderr
    assert {passed.suite for passed in result.records("passed")} == set(suites), result
    return result


@pytest.mark.parametrize(
    ("backend", "workers"), [on(each, n) for each in (HOST, REAL_GPU) for n in (1, 2, 7)]
)
def test_same_rows_as_duckdb(backend, workers):
    assert not check_suites(backend, workers, EVERYDAY).messages


@pytest.mark.parametrize(
    ("backend", "workers", "share"),
    [(STAGED, 0, "0/3"), (DIRECT, 2, "1/3"), (STAGED, 7, "2/3")],
    ids=["staged-alone", "direct-2", "staged-7"],
)
def test_same_rows_on_emulated_gpus(backend, workers, share):
    """The emulator is slow, so jobs divide the cases. With --long, each layout runs them all."""
    assert not check_suites(backend, workers, EVERYDAY, share=share).messages


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("workers", [0, 1, 2, 7])
def test_more_seeds(backend, workers, seed):
    assert not check_suites(backend, workers, EVERYDAY, seed).messages


@pytest.mark.parametrize(
    ("backend", "workers"),
    [on(HOST, 2), on(REAL_GPU, 1), on(HOST, 7, pytest.mark.long), on(STAGED, 2, pytest.mark.long)],
)
def test_any_number_of_partitions(backend, workers):
    assert not check_suites(backend, workers, ["partitions"]).messages


def test_some_numbers_of_partitions_on_emulated_gpus():
    assert not check_suites(STAGED, 2, ["partitions"], share="1/4").messages


@pytest.mark.long
def test_thousands_of_partitions_in_and_out(backend):
    assert not check_suites(backend, 2, ["most_partitions"]).messages


@pytest.mark.parametrize(
    ("backend", "workers"), [on(HOST, 2), on(HOST, 7), on(STAGED, 2), on(REAL_GPU, 2)]
)
def test_skew_is_reported_and_stays_within_the_budget(backend, workers):
    budget = {"GDRT_HOST_MEMORY": BUDGET, "GDRT_DEVICE_MEMORY": BUDGET}
    messages = check_suites(backend, workers, ["skew"], env=budget).messages
    warnings = [re.search(r"skewed keys: .* about (\d+)% .* '(\w+)'", line) for line in messages]
    assert all(warnings), messages
    assert sorted(found[2] for found in warnings) == ["hot_left", "hot_repartitioned", "hot_right"]
    assert all(89 <= int(found[1]) <= 96 for found in warnings), messages
