"""Spill files on a disk that is full, shared, remote, slow or faulty."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from launch import MPIRUN, PROMPTLY, SANITIZED, STAGED, TIMEOUT, program, run, start

SPILL_FILES = program("jobs/spill_files")
ODD_DISK = program("jobs/libodd_disk.so")
N_PIECES = 48
MIB = 1 << 20
BLOCK = 4096  # no checksum covers less
SYSTEM_ERROR = 6
# The tests' own folder may well be in memory or on a network.
POOR_FOLDER = "gdrt: warning: spilling to "


@pytest.fixture
def scratch(tmp_path):
    """Every test must leave it empty."""
    folder = tmp_path.resolve() / "scratch"
    folder.mkdir()
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def env(flags, scratch):
    return flags.environment | {"GDRT_SCRATCH_DIR": scratch, "GDRT_HOST_MEMORY": "16MiB"}


def readers(ranks):
    return ["local", "ranges", "driver", *(["peer"] if ranks > 2 else [])]


def keep_bytes(ranks, seed=0):
    return [SPILL_FILES, "bytes", seed, *readers(ranks)]


def spill_files(pids, scratch):
    found = []
    for pid in pids:
        for link in Path(f"/proc/{pid}/fd").glob("*"):
            with contextlib.suppress(OSError):
                if re.fullmatch(rf"{re.escape(str(scratch))}/.* \(deleted\)", os.readlink(link)):
                    found.append(link)
    return found


def await_spill_file(job, scratch):
    job.await_output("^holding", timeout=TIMEOUT)
    (file,) = spill_files(job.processes(), scratch)
    assert file.stat().st_size >= 32 * MIB and file.stat().st_mode & 0o777 == 0o600
    assert not list(scratch.iterdir())
    return file


def statuses(result, *labels):
    return [each.status for label in labels for each in result.records(label)]


def errors(result):
    return re.findall(r"^error: (.*)", result.stdout, re.MULTILINE)


def check_all_was_read(result, ranks):
    assert statuses(result.succeeded(), *readers(ranks)) == [0] * N_PIECES, result
    assert all(line.startswith(POOR_FOLDER) for line in result.messages), result


def check_the_disk_filled(result, scratch, cause):
    made = statuses(result.succeeded(), "made")
    assert made.count(SYSTEM_ERROR) == 1 and made.index(SYSTEM_ERROR) > 20, result
    (error,) = errors(result)
    assert re.search(rf"1\.00 MiB to {re.escape(str(scratch))}, .* 1[56][.\d]* MiB already", error)
    assert cause in error and "GDRT_SCRATCH_DIR" in error and "budget" in error


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_full_disk_fails_one_task_and_loses_nothing(env, scratch, ranks):
    mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, scratch]
    trial = subprocess.run([*small_disk, "true"], capture_output=True, text=True, timeout=60)
    if trial.returncode != 0:
        pytest.skip(f"cannot mount a small disk: {trial.stderr.strip()}")
    launch = MPIRUN.command(ranks) if ranks > 1 else []
    result = run([*small_disk, *launch, SPILL_FILES, "fill"], env=env)
    check_the_disk_filled(result, scratch, "No space left")
    (warning,) = [line for line in result.messages if line.startswith(POOR_FOLDER)]
    assert "tmpfs" in warning and "the job's memory" in warning


def test_a_limit_on_file_size_is_an_error_and_no_signal(env, scratch):
    result = run(["prlimit", f"--fsize={16 * MIB}", SPILL_FILES, "fill"], env=env)
    check_the_disk_filled(result, scratch, "ulimit -f")


@pytest.mark.parametrize("disk", ["local", "nfs"])
def test_sigkill_leaves_nothing(env, scratch, disk):
    with start(keep_bytes(1), env=env | {"GDRT_TEST_DISK": disk}, preload=ODD_DISK) as job:
        file = await_spill_file(job, scratch)
        assert file.stat().st_nlink == 0
        (pid,) = job.processes()
        os.kill(pid, signal.SIGKILL)
        assert job.wait(PROMPTLY).status == -signal.SIGKILL


def test_two_jobs_share_a_folder(flags, env, scratch):
    with (
        start(keep_bytes(1, 1), env=env) as first,
        start(keep_bytes(3, 2), ranks=3, env=env) as second,
    ):
        assert not await_spill_file(first, scratch).samefile(await_spill_file(second, scratch))
        flags.raise_flag("go")
        check_all_was_read(first.wait(TIMEOUT), 1)
        check_all_was_read(second.wait(TIMEOUT), 3)


def test_a_folder_on_nfs_works_and_warns_once(flags, env, scratch):
    flags.raise_flag("go")
    result = run(keep_bytes(1), env=env | {"GDRT_TEST_DISK": "nfs"}, preload=ODD_DISK)
    check_all_was_read(result, 1)
    (warning,) = result.messages
    assert all(part in warning for part in (str(scratch), "NFS", "GDRT_SCRATCH_DIR"))


def flip_bits(file):
    """One in every block of the first 16 MiB, which hold the oldest pieces."""
    with file.open("r+b") as opened:
        data = bytearray(opened.read(16 * MIB))
        for block, start_at in enumerate(range(0, len(data), BLOCK)):
            data[start_at + block * 37 % BLOCK] ^= 1 << block % 8
        opened.seek(0)
        opened.write(data)


def truncate(file):
    os.truncate(file, 100)


def run_with_damage(argv, damage, flags, scratch, **how):
    with start(argv, **how) as job:
        damage(await_spill_file(job, scratch))
        flags.raise_flag("go")
        result = job.wait(TIMEOUT).succeeded()  # the program aborts on wrong data
    for error in errors(result):
        assert f"spill file in {scratch}" in error and re.search("corrupt|cut short", error), result
    return result


@pytest.mark.parametrize("damage", [flip_bits, truncate])
@pytest.mark.parametrize("ranks", [1, 3])
def test_a_damaged_file_gives_errors_and_no_wrong_bytes(flags, env, scratch, ranks, damage):
    result = run_with_damage(keep_bytes(ranks), damage, flags, scratch, ranks=ranks, env=env)
    for reader in readers(ranks):
        assert set(statuses(result, reader)) == {0, SYSTEM_ERROR}, result


@pytest.mark.parametrize(("ranks", "damage"), [(1, truncate), (3, flip_bits)])
def test_a_damaged_file_gives_errors_and_no_wrong_rows(flags, env, scratch, ranks, damage):
    result = run_with_damage([SPILL_FILES, "rows"], damage, flags, scratch, ranks=ranks, env=env)
    assert statuses(result, "table", "sorted") == [SYSTEM_ERROR] * 2, result


@pytest.mark.parametrize(("ranks", "damage"), [(1, flip_bits), (2, truncate)])
def test_rows_from_a_gpu_are_checked_too(flags, env, scratch, ranks, damage):
    env |= {"GDRT_DEVICE_MEMORY": "4MiB", "GDRT_HOST_MEMORY": "8MiB"}
    how = {"ranks": ranks, "env": env, "backend": STAGED}
    result = run_with_damage([SPILL_FILES, "rows"], damage, flags, scratch, **how)
    assert statuses(result, "table", "sorted") == [SYSTEM_ERROR] * 2, result


def test_the_same_rows_are_right_from_a_sound_file(flags, env):
    flags.raise_flag("go")
    result = run([SPILL_FILES, "rows"], ranks=3, env=env).succeeded()
    assert statuses(result, "table", "sorted") == [0, 0], result


def test_a_hanging_disk_stops_neither_heartbeats_nor_transfers(env):
    liveness = 6 if SANITIZED else 2
    env |= {"GDRT_LIVENESS_TIMEOUT": liveness}
    result = run([SPILL_FILES, "stall", liveness + 1], ranks=4, env=env, preload=ODD_DISK)
    assert len(result.succeeded().records("outlasted")) == 2
