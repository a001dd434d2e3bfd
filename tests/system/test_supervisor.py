"""`gdrt run`: around plain programs, around a stand-in for a rank, and around whole jobs."""

import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest
from cluster import slurm_cluster
from job import wait_until
from launch import BUILD, MPIRUN, PROMPTLY, SANITIZED, program, run, start
from scene import kill_node

RUN = [BUILD / "bin/gdrt", "run"]
WARD = program("ward")
SUPERVISED = program("jobs/supervised")
# It outlives its program, and hides how that has ended.
SCRIPT = ["sh", "-c", '"$@"; true', "sh"]

both_launchers = pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return ""


def has_ended(pid):
    return state_of(pid) in ("", "Z")


def serving(job):
    """The stand-in's process, and its parent."""
    return map(int, job.await_output(r"^serving pid=(\d+) parent=(\d+)")[0])


def numbers(result):
    return [life.number for life in result.records("life")]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("sh -c 'exit 3'", 3, ""),
        ("-- true --restarts", 0, ""),
        ("sh -c 'kill -KILL $$'", 137, "was killed by signal 9"),
        ("no-such-program", 127, "cannot run no-such-program"),
        ("/dev/null", 126, "Permission denied"),
        ("", 2, "run needs a program"),
        ("--restarts many true", 2, "must be a whole number"),
        ("--restart 1 true", 2, "did you mean --restarts?"),
    ],
)
def test_a_plain_program_runs_once(line, status, message):
    result = run([*RUN, *shlex.split(line)])
    assert (result.status, len(result.messages)) == (status, bool(message)), result
    assert message in result.stderr


def test_what_a_program_inherits_passes_through():
    show = "cat; grep -E '^(Cpus_allowed|SigIgn|SigBlk):' /proc/self/status; ls /proc/self/fd"
    line = 'trap "" HUP USR2; echo text | taskset -c "$0" "$@"'
    front = ["sh", "-c", line, max(os.sched_getaffinity(0))]
    direct = run([*front, "sh", "-c", show]).succeeded_quietly().stdout
    assert direct.startswith("text\n")
    assert run([*front, *RUN, "sh", "-c", show]).succeeded_quietly().stdout == direct


@pytest.mark.parametrize(
    ("lives", "expected", "status", "message"),
    [
        ("exit=5", [0], 5, ""),
        ("die", [0], 137, "killed by signal 9"),
        ("scheduler,finished,exit=75", [0], 75, ""),
        ("scheduler,die", [0], 137, "cannot go on without its scheduler"),
        ("scheduler,exit=0", [0], 1, "its job had not ended well"),
        ("scheduler,stop", [0], 137, "was stopped for 0.2 s, and was killed"),
        ("founder,drained,exit=75", [0], 0, ""),
        ("founder,finished,die", [0], 0, "after its work was done"),
        ("founder,left", [0], 0, ""),
        ("founder,die founder,finished", [0, 1], 0, "(Killed); starting a replacement (1 of 2)"),
        ("founder,exit=0 founder,finished", [0, 1], 0, "exited with status 0; starting a"),
        ("founder,hang founder,finished", [0, 1], 0, "did not respond for 0.2 s"),
        ("founder,expelled,hang founder,finished", [0, 1], 0, "did not exit"),
        ("guest,die", [0, 1, 2], 137, "not replaced, having had its 2 restarts"),
        ("guest,die exit=9", [0, 1, 1], 9, "the replacement for rank 1 (here) exited with"),
        ("guest,recycled " * 4 + "guest,finished", [0, 1, 2, 3, 4], 0, ""),
        # Rank 0's supervisor reports these, unless its node may be gone.
        ("remote,founder,lost,exit=1", [0], 0, ""),
        ("founder,gone gone", [0, 1], 0, ""),
        ("remote,founder,gone gone", [0, 1], 1, ""),
        ("remote,founder,silent silent", [0, 1], 1, ""),
        ("remote,founder,silent founder,finished", [0, 1], 0, ""),
        ("guest,gone gone", [0, 1], 1, ""),
        ("guest,lost", [0], 1, ""),
    ],
)
def test_what_follows_each_ending(lives, expected, status, message):
    result = run([*RUN, "--restarts", 2, WARD, *lives.split()], timeout=PROMPTLY * 2)
    assert (numbers(result), result.status) == (expected, status), result
    assert message in result.stderr if message else not result.stderr, result


def test_an_heir_keeps_its_rank_and_loses_its_launcher():
    result = run([*RUN, WARD, "founder,die", "founder,finished"], launcher=MPIRUN).succeeded()
    lives = [(each.heir, each.restarts, each.pmix, each.rank) for each in result.records("life")]
    assert lives == [(0, 32, 1, 1), (1, 31, 0, 1)]


def test_a_deadline_does_not_begin_again_with_an_heir():
    show = ["sh", "-c", 'echo "deadline value=$GDRT_DEADLINE"; exec "$@"', "sh"]
    lives, began = ["founder,die", "founder,die", "founder,finished"], int(time.time())
    result = run([*RUN, *show, WARD, *lives], env={"GDRT_DEADLINE": "1h"}).succeeded()
    first, second, third = (each.value for each in result.records("deadline"))
    assert first == "1h" and began <= second - 3600 <= time.time() and third == second, result


def test_a_script_may_stand_between_and_a_task_s_program_is_not_supervised():
    lives = ["founder,spawn,stop", "founder,spawn,finished"]
    result = run([*RUN, *SCRIPT, WARD, *lives]).succeeded()
    seen = [(life.supervised, life.heir) for life in result.records("life")]
    assert seen == [(1, 0), (0, 0), (1, 1), (0, 0)], result
    assert run([*RUN, *SCRIPT, WARD, "scheduler,die"]).status == 1


def test_a_death_leaves_no_process_and_no_segment():
    with start([*RUN, WARD, "founder,litter,die", "founder,serve,finished"]) as job:
        heir, _ = serving(job)
        orphan, segment = job.await_output(r"^litter pid=(\d+) segment=(\d+)")[0]
        assert state_of(orphan) == ""
        rows = Path("/proc/sysvipc/shm").read_text().splitlines()
        assert segment not in [row.split()[1] for row in rows]
        os.kill(heir, signal.SIGUSR2)
        job.wait(PROMPTLY).succeeded()


@pytest.mark.parametrize("script", [[], SCRIPT], ids=["direct", "script"])
def test_the_program_gets_signals_and_dies_with_its_supervisor(script):
    with start([*RUN, *script, WARD, "founder,serve"]) as job:
        ward, _ = serving(job)
        supervisor = os.getsid(ward)
        os.kill(supervisor, signal.SIGUSR1)
        assert job.await_output(r"^signalled from=(\d+)") == [str(supervisor)]
        os.kill(ward, signal.SIGSTOP)
        os.kill(supervisor, signal.SIGKILL)
        assert wait_until(lambda: has_ended(ward), PROMPTLY)


def test_a_signal_from_mpirun_arrives_once():
    with start([*RUN, WARD, "founder,serve,finished"], launcher=MPIRUN) as job:
        ward, supervisor = serving(job)
        mpirun = os.getsid(ward)
        for count in range(1, 6):
            os.kill(mpirun, signal.SIGUSR1)
            job.await_output("^signalled", count)
        os.kill(supervisor, signal.SIGUSR2)
        senders = re.findall(r"signalled from=(\d+)", job.wait(PROMPTLY).succeeded().stdout)
        assert senders == [str(mpirun)] * 5


@pytest.mark.parametrize(("role", "status"), [("founder", 0), ("scheduler", 143)])
def test_nothing_is_replaced_after_sigterm(role, status):
    with start([*RUN, WARD, f"{role},serve"]) as job:
        _, supervisor = serving(job)
        os.kill(supervisor, signal.SIGTERM)
        result = job.wait(PROMPTLY)
    assert (numbers(result), result.status, result.stderr) == ([0], status, "")


def test_suspending_both_is_no_failure():
    with start([*RUN, WARD, "founder,serve,finished"]) as job:
        ward, supervisor = serving(job)
        os.killpg(supervisor, signal.SIGSTOP)
        assert not wait_until(lambda: has_ended(ward), 2)
        os.kill(supervisor, signal.SIGCONT)
        assert wait_until(lambda: state_of(ward) != "T", PROMPTLY)
        os.kill(supervisor, signal.SIGUSR2)
        assert numbers(job.wait(PROMPTLY).succeeded_quietly()) == [0]


@both_launchers
@pytest.mark.parametrize(
    ("how", "status", "said"),
    [
        ("kill", 0, "was killed by signal 9"),
        ("exit", 7, "exited with status 7"),
        pytest.param("stop", 0, "was stopped", marks=pytest.mark.long),
    ],
)
def test_a_worker_is_replaced_and_the_status_is_the_driver_s(
    launcher, how, status, said, flags, tmp_path
):
    env = flags.environment | {"GDRT_SCRATCH_DIR": tmp_path}
    if how == "stop":
        env["GDRT_LIVENESS_TIMEOUT"] = "3s"
    result = run([*RUN, SUPERVISED, "worker", how, status], ranks=2, launcher=launcher, env=env)
    assert (result.status, result.stdout) == (status, "answer value=42\n"), result
    assert re.search(rf"rank 1 \(.*\) {said}.*; starting a replacement \(1 of", result.stderr)
    assert not list(tmp_path.iterdir())


@both_launchers
@pytest.mark.parametrize(
    ("how", "status"),
    [("kill", 137), ("exit", 3), pytest.param("stop", 137, marks=pytest.mark.long)],
)
def test_the_scheduler_s_death_is_the_job_s(launcher, how, status, tmp_path):
    env = {"GDRT_SCRATCH_DIR": tmp_path} | (
        {"GDRT_LIVENESS_TIMEOUT": "3s"} if how == "stop" else {}
    )
    result = run([*RUN, SUPERVISED, "scheduler", how, 3], ranks=3, launcher=launcher, env=env)
    assert result.status == status, result
    assert len(result.records("driver")) == 1 and "starting a replacement" not in result.stderr


@pytest.mark.parametrize("is_lost", [False, True], ids=["ends-well", "lost"])
def test_a_supervisor_without_restarts_still_reports_the_loss_of_rank_0_s_node(is_lost, flags):
    argv = [*RUN, "--restarts", 0, SUPERVISED, "bereaved", "kill"]
    env = flags.environment | {"GDRT_LIVENESS_TIMEOUT": "1s"}
    with (
        slurm_cluster(nodes=2) as cluster,
        start(argv, ranks=2, launcher=cluster.with_options("--no-kill"), env=env) as job,
    ):
        job.await_output("it is not replaced", on_stderr=True)
        job.await_output("^bereaved")
        if is_lost:
            kill_node(cluster, 1)
        else:
            flags.raise_flag("end")
        result = job.wait(PROMPTLY * 4)
    assert (result.status != 0, "the job is lost" in result.stderr) == (is_lost, is_lost), result


measures_own_memory = pytest.mark.skipif(
    bool(SANITIZED), reason="a sanitizer's shadow and quarantine count as the process's own memory"
)


def solve(tasks, leaked_mib, model_mib=0, *, ranks, limit, front=(*RUN, "--restarts", 0)):
    argv = [*front, SUPERVISED, "solve", tasks, leaked_mib, model_mib]
    result = run(argv, ranks=ranks, env=limit).succeeded()
    assert result.records("right", count=tasks), result
    solved = result.records("solved")
    assert sorted(each.index for each in solved) == list(range(tasks)), result
    return result, solved


@measures_own_memory
@pytest.mark.parametrize("ranks", [2, 3])
def test_a_leaking_worker_is_recycled(ranks):
    result, solved = solve(60, 8, ranks=ranks, limit={"GDRT_RECYCLE_MEMORY": "80MiB"})
    assert max(each.peak_mib for each in solved) < 160, result
    assert len({each.pid for each in solved}) > 4
    assert re.search(r"above the 80 MiB of GDRT_RECYCLE_MEMORY.* of kind 'solver'", result.stderr)
    assert "warning" not in result.stderr, result


@measures_own_memory
def test_set_up_above_the_limit_is_not_recycled_for_ever():
    result, solved = solve(20, 0, 160, ranks=2, limit={"GDRT_RECYCLE_MEMORY": "48MiB"})
    assert len({each.pid for each in solved}) == 1, result
    assert "after its first task, which is above GDRT_RECYCLE_MEMORY, 48 MiB" in result.stderr


@pytest.mark.parametrize(
    ("front", "ranks", "advice"),
    [([], 3, "put `gdrt run` before the program"), (RUN, 1, "run more than one rank")],
)
def test_recycling_that_cannot_work_gives_one_warning(front, ranks, advice):
    result, _ = solve(4, 1, ranks=ranks, limit={"GDRT_RECYCLE_MEMORY": "1%"}, front=front)
    assert len(result.messages) == 1 and advice in result.messages[0], result
