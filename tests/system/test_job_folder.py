"""The job's folder on each node: staging into it, and its removal."""

import os
import re
import stat
from collections import Counter
from pathlib import Path

import pytest
from launch import PROMPTLY, TIMEOUT, program, run, start

HOST_NAME = os.uname().nodename
SYSTEM_ERROR = 6
# Root ignores permissions, unless it gives up the right to.
WITHOUT_OVERRIDE = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
FOLDER = [*(WITHOUT_OVERRIDE if os.geteuid() == 0 else []), program("jobs/folder")]
EVERY_LAUNCHER = pytest.mark.parametrize(
    ("launcher", "ranks"), [("alone", 1), ("mpirun", 4), ("srun", 9)], indirect=["launcher"]
)


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def env(flags, scratch):
    return flags.environment | {"GDRT_SCRATCH_DIR": scratch}


@pytest.fixture
def outside(tmp_path):
    """A folder that jobs link to. It must come through every test untouched."""
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "file").write_text("precious")
    (folder / "file").chmod(0o444)
    folder.chmod(0o755)
    yield folder
    assert (folder / "file").read_text() == "precious"
    assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, folder / "file")] == [0o755, 0o444]


def folders_of(result):
    return {Path(read.path) for read in result.records("read")}


@EVERY_LAUNCHER
def test_a_data_set_is_staged_once_on_each_node_and_removed(env, scratch, outside, launcher, ranks):
    result = run([*FOLDER, "return", outside, 0], ranks=ranks, launcher=launcher, env=env)
    reads = result.succeeded_quietly().records("read")
    assert len(reads) == max(ranks - 1, 1)
    hosts = {read.host for read in reads}
    assert Counter(each.host for each in result.records("staged")) == dict.fromkeys(hosts, 1)
    assert len(folders_of(result)) == len(hosts) == launcher.nodes
    for read in reads:
        assert re.fullmatch(
            re.escape(f"{scratch}/gdrt-job-{read.host}-") + "[0-9a-f]{16}", read.path
        )
        assert read.mode == 700
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("ranks", [1, 3])
def test_it_is_removed_after_a_failing_driver(env, scratch, outside, ranks):
    result = run([*FOLDER, "return", outside, 7], ranks=ranks, env=env)
    assert (result.status, result.messages) == (7, []) and folders_of(result), result
    assert not list(scratch.iterdir())


def test_it_goes_under_tmpdir_by_default(scratch, outside):
    result = run([*FOLDER, "return", outside, 0], env={"TMPDIR": scratch}).succeeded_quietly()
    (folder,) = folders_of(result)
    assert folder.parent == scratch and not folder.exists()


@EVERY_LAUNCHER
def test_the_next_job_removes_a_killed_jobs_folder(env, scratch, outside, launcher, ranks):
    how = {"ranks": ranks, "launcher": launcher, "env": env}
    killed = run([*FOLDER, "kill", outside], **how)
    assert killed.status != 0 and len(folders_of(killed)) == launcher.nodes, killed
    assert folders_of(killed) <= set(scratch.iterdir())
    # This one never asks for a folder of its own.
    run([*FOLDER[:-1], program("lifecycle"), "workers"], **how).succeeded_quietly()
    assert not list(scratch.iterdir())


def test_a_job_removes_nothing_else(env, scratch, outside):
    ours = f"gdrt-job-{HOST_NAME}-"
    names = ["results", f"gdrt-job-elsewhere-{'0' * 16}", f"{ours}2-{'0' * 16}", f"{ours}notes"]
    names += [f"{ours}{'0' * 16}.saved", f"{ours}{'g' * 16}"]
    for name in names:
        (scratch / name).mkdir(mode=0o700)
        (scratch / name / "file").touch()
    (scratch / f"{ours}{'1' * 16}").symlink_to(outside)
    (scratch / f"{ours}{'2' * 16}").touch()
    if os.geteuid() == 0:
        another_users = scratch / f"{ours}{'3' * 16}"
        another_users.mkdir()
        os.chown(another_users, 12345, 12345)
    before = set(scratch.rglob("*"))
    run([*FOLDER, "return", outside, 0], env=env).succeeded_quietly()
    assert set(scratch.rglob("*")) == before


@pytest.mark.parametrize("ranks", [1, 3])
def test_two_live_jobs_share_a_scratch_folder(flags, env, scratch, outside, ranks):
    with start([*FOLDER, "hold", outside], ranks=ranks, env=env) as job:
        job.await_output("^holding", timeout=TIMEOUT)
        second = run([*FOLDER, "return", outside, 0], ranks=ranks, env=env).succeeded_quietly()
        flags.raise_flag("go")
        first = job.wait(TIMEOUT).succeeded_quietly()
    assert len(folders_of(first) | folders_of(second)) == 2
    assert not list(scratch.iterdir())


def test_a_read_only_scratch_folder_fails_the_start(env, scratch):
    scratch.chmod(0o500)
    result = run([*FOLDER, "ask"], env=env, timeout=PROMPTLY)
    (message,) = result.messages
    assert result.status == 1 and f"GDRT_SCRATCH_DIR={scratch}" in message
    assert "Permission denied" in message


def check_only_the_task_failed(result, scratch, cause):
    (outcome,) = re.findall(r"^status .*", result.succeeded_quietly().stdout, re.MULTILINE)
    assert outcome.startswith(f"status {SYSTEM_ERROR}:"), outcome
    assert all(part in outcome for part in (str(scratch), cause, "GDRT_SCRATCH_DIR")), outcome


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(Path.rmdir, "No such file"), (lambda folder: folder.chmod(0o500), "Permission denied")],
    ids=["removed", "read-only"],
)
def test_a_scratch_folder_that_goes_bad_fails_the_task_that_asks(flags, env, scratch, spoil, cause):
    with start([*FOLDER, "ask"], env=env) as job:
        job.await_output("^holding", timeout=TIMEOUT)
        spoil(scratch)
        flags.raise_flag("go")
        check_only_the_task_failed(job.wait(TIMEOUT), scratch, cause)


def test_a_bad_tmpdir_fails_only_the_task_that_asks(flags, tmp_path):
    flags.raise_flag("go")
    missing = tmp_path / "missing"
    env = flags.environment | {"TMPDIR": missing, "OMPI_MCA_orte_tmpdir_base": tmp_path}
    check_only_the_task_failed(run([*FOLDER, "ask"], env=env), missing, "No such file")
