"""Tables of several times the budgets, against DuckDB. The cases are in tables/beyond_memory.py."""

import re

import pytest
from launch import DIRECT, HOST, REAL_GPU, STAGED
from test_spilling import budgets, surprises
from test_tables_duckdb import check_suites, pytestmark  # noqa: F401 (it marks these tests too)

long = pytest.mark.long


def check(backend, workers, sizes, tmp_path, env=None, **how):
    __tracebackhide__ = True
    env = budgets(*sizes) | {"GDRT_SCRATCH_DIR": tmp_path} | (env or {})
    result = check_suites(backend, workers, ["beyond_memory"], env=env, **how)
    assert all("skewed keys" in line for line in surprises(result)), result
    for passed in result.records("passed"):
        if hot := re.fullmatch(r"case_most_rows_have_one_key\[(\w+)\]", passed.case):
            warning = rf"about (\d+)% of the join's {hot[1]} table.* 'hot_{hot[1]}'"
            (share,) = re.findall(warning, result.stderr)
            assert 89 <= int(share) <= 96, result
    assert not list(tmp_path.iterdir())


def job(backend, workers, share, host=1, device=1):
    """No workers stands for one in the driver's process."""
    name = f"{backend.name}-{workers or 'alone'}"
    return pytest.param(backend, workers, (host, device), share, id=name)


@pytest.mark.parametrize(
    ("backend", "workers", "sizes", "share"),
    [
        job(HOST, 0, "0/3"),
        job(HOST, 2, "0/1"),
        job(STAGED, 0, "1/9"),
        job(DIRECT, 2, "13/19", host=4),
        job(REAL_GPU, 1, "0/1"),
    ],
)
def test_same_rows_as_duckdb(backend, workers, sizes, share, tmp_path):
    """Most layouts take a share of the cases. With --long each runs them all."""
    check(backend, workers, sizes, tmp_path, share=share)


@long
@pytest.mark.parametrize(
    ("workers", "sizes"), [(0, (1, 1)), (2, (1, 1)), (1, (4, 2)), (1, (1, 2))], ids=str
)
def test_other_layouts_and_budgets(backend, workers, sizes, tmp_path):
    check(backend, workers, sizes, tmp_path, seed=sum(sizes))


@long
@pytest.mark.parametrize("transport", ["all", "tcp"])
def test_four_workers(transport, tmp_path):
    check(HOST, 4, (2, 1), tmp_path, env={"UCX_TLS": transport})
