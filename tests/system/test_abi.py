"""CI's check of the ABI, on headers that have been tampered with."""

import platform
import shutil

import pytest
from launch import BUILD, SANITIZED, TESTS, has_open_mpi, run

ROOT = TESTS.parent


@pytest.fixture
def check_after(tmp_path):
    if not shutil.which("abidiff"):
        pytest.skip("abidiff is not installed")
    if SANITIZED or not has_open_mpi():
        pytest.skip("the record is of a plain build with Open MPI")
    if not (ROOT / f".ci/libgdrt-{platform.machine()}.abi").exists():
        pytest.skip("no ABI is recorded for this processor")
    for folder in (".ci", "include"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def change_and_check(header, old, new):
        path = tmp_path / "include/gdrt" / header
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
        return run([tmp_path / ".ci/abi", BUILD])

    return change_and_check


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("future.h", "gdrt_wait(gdrt_future_t *", "gdrt_wait(gdrt_t *rt, gdrt_future_t *"),
        ("future.h", "gdrt_wait(gdrt_future_t *", "gdrt_wait(gdrt_task_t *"),
        ("stats.h", "uint32_t from_rank;", "uint32_t extra[2], from_rank;"),
        ("types.h", "GDRT_ERR_LOST = 7", "GDRT_ERR_LOST = 17"),
        ("table.h", "GDRT_DESCENDING = 1", "GDRT_DESCENDING = 4"),
        ("submit.h", "0x80000000) + 1", "0x80000000) + 2"),
    ],
    ids=["parameter", "handle", "field", "status", "flag", "macro"],
)
def test_a_break_fails(check_after, header, old, new):
    result = check_after(header, old, new)
    assert result.status == 1 and "this breaks programs" in result.stderr, result


def test_a_new_status_passes(check_after):
    check_after("types.h", "GDRT_OK = 0,", "GDRT_OK = 0, GDRT_ERR_NEW = 99,").succeeded_quietly()
