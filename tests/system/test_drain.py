"""Draining: a job that is told to end early saves what it has, and exits with 75."""

import contextlib
import os
import signal
import time

import pytest
from cluster import on_node
from launch import ALONE, BUILD, MPIRUN, TIMEOUT, program, run, start

DRAIN = program("jobs/drain")
SUPERVISOR = [BUILD / "bin/gdrt", "run"]
DRAINED = 75
STEPS = 12
BRIEFLY = {"GDRT_DRAIN_TIME": "1s"}
LONG = pytest.mark.long


class Rig:
    """Runs of one job, on one checkpoint folder."""

    def __init__(self, folder, flags):
        self.flags = flags
        self.env = flags.environment | {
            "GDRT_CHECKPOINT_DIR": folder,
            "GDRT_DRAIN_SIGNAL": "usr1, SIGUSR2,TERM",
            "GDRT_DRAIN_TIME": "10min",
        }
        self.how, self.prefix = {"launcher": ALONE, "ranks": 1}, []

    def use(self, launcher, supervised=False):
        self.how = {"launcher": launcher, "ranks": 1 if launcher == ALONE else 3}
        self.prefix = SUPERVISOR if supervised else []

    @property
    def workers(self):
        return max(1, self.how["ranks"] - 1)

    def start(self, *argv, env=None):
        return start([*self.prefix, DRAIN, *argv], env=self.env | (env or {}), **self.how)

    def send(self, job, number=signal.SIGUSR1):
        """To the last rank only."""
        rank = self.how["ranks"] - 1
        (pid,) = job.await_output(rf"^process rank={rank} pid=(\d+)")
        if self.how["launcher"].name == "srun":
            on_node(self.how["launcher"], rank + 1, f"kill -{int(number)} {pid}")
        else:
            os.kill(int(pid), number)

    @contextlib.contextmanager
    def draining(self, *argv, running=1, env=None, number=signal.SIGUSR1):
        with self.start(*argv, env=env) as job:
            job.await_output("^started ", running, TIMEOUT)
            self.send(job, number)
            job.await_output("^gdrt: draining, since ", on_stderr=True)
            yield job

    def finish(self, job):
        self.flags.raise_flag("go")
        return job.wait(TIMEOUT)

    def rerun(self, *argv):
        self.flags.raise_flag("go")
        return run([DRAIN, *argv], env=self.env).succeeded()


@pytest.fixture
def rig(tmp_path, flags):
    return Rig(tmp_path / "saved", flags)


def started(result):
    return sorted(each.index for each in result.records("started"))


def assert_drained_in_order(result):
    assert result.status == DRAINED, result
    assert len(result.messages) == 2 and "a rerun resumes from" in result.messages[1], result


@pytest.mark.parametrize("supervised", [False, True], ids=["plain", "supervised"])
def test_what_runs_is_finished_and_saved_and_nothing_starts(rig, launcher, supervised):
    rig.use(launcher, supervised)
    with rig.draining("steps", STEPS, running=rig.workers) as job:
        rig.send(job)
        rig.send(job, signal.SIGUSR2)
        time.sleep(0.3)  # for the workers to give their queues back, which nothing shows
        result = rig.finish(job)
    assert_drained_in_order(result)
    assert f"{STEPS - rig.workers} tasks left" in result.messages[1]
    assert f"drained the job has drained, since rank {rig.how['ranks'] - 1} (" in result.stdout
    assert len(started(result)) == rig.workers
    assert sorted(started(result) + started(rig.rerun("steps", STEPS))) == list(range(STEPS))


@pytest.mark.parametrize("launcher", ["mpirun"], indirect=True)
def test_mpirun_passes_the_signal_to_every_supervised_rank(rig, launcher):
    rig.use(launcher, supervised=True)
    with rig.start("steps", STEPS) as job:
        job.await_output("^started ", rig.workers, TIMEOUT)
        (mpirun,) = (pid for pid in job.processes() if os.getsid(pid) == pid)
        os.kill(mpirun, signal.SIGUSR1)
        job.await_output("^gdrt: draining, since ", on_stderr=True)
        assert_drained_in_order(rig.finish(job))


def test_the_signal_kills_unless_it_was_asked_for(rig):
    with rig.start("steps", STEPS, env={"GDRT_DRAIN_SIGNAL": None}) as job:
        job.await_output("^started ")
        rig.send(job)
        assert job.wait(TIMEOUT).status == -signal.SIGUSR1


def test_without_a_folder_it_says_that_nothing_is_saved(rig):
    env = {"GDRT_CHECKPOINT_DIR": None}
    with rig.draining("steps", STEPS, env=env, number=signal.SIGTERM) as job:
        result = rig.finish(job)
    assert result.status == DRAINED and "SIGTERM" in result.messages[0], result
    assert "nothing is saved" in result.messages[1]


@pytest.mark.parametrize("launcher", ["mpirun"], indirect=True)
def test_a_driver_that_needs_no_more_tasks_gets_to_its_end(rig, launcher):
    rig.use(launcher)
    with rig.draining("last-words") as job:
        assert rig.finish(job).succeeded().records("answer", size=100_000, draining=1)


@pytest.mark.parametrize("argv", [["driver", "ignores"], ["unwaited"]], ids=" ".join)
def test_a_driver_cannot_pass_a_drained_job_off_as_done(rig, argv):
    with rig.draining(*argv) as job:
        assert_drained_in_order(rig.finish(job))


@pytest.mark.parametrize(("status", "repeated"), [(DRAINED, []), (3, None)])
def test_a_driver_that_returns_by_itself_keeps_its_status(rig, status, repeated):
    with rig.draining("polite", status) as job:
        job.await_output("^returning")
        assert rig.finish(job).status == status
    assert repeated is None or started(rig.rerun("steps", 1)) == repeated


@pytest.mark.parametrize("launcher", ["alone", "mpirun"], indirect=True)
def test_a_task_that_makes_do_without_its_child_is_not_believed(rig, launcher):
    rig.use(launcher)
    with rig.draining("nested") as job:
        result = rig.finish(job)
    assert_drained_in_order(result)
    assert not result.records("answer")
    assert rig.rerun("nested").records("answer", value=42)


def test_a_task_that_is_too_slow_is_cancelled_and_not_believed(rig):
    with rig.draining("stuck", "listens", env=BRIEFLY) as job:
        result = job.wait(TIMEOUT)
    assert result.status == DRAINED and not result.records("answer"), result
    assert "is in task 'slow'; to let such tasks finish, raise GDRT_DRAIN_TIME" in result.stderr
    assert rig.rerun("stuck").records("answer", value=42)


@pytest.mark.parametrize("supervised", [False, pytest.param(True, marks=LONG)])
def test_a_task_that_never_returns_does_not_change_the_status(rig, launcher, supervised):
    rig.use(launcher, supervised)
    with rig.draining("stuck", "deaf", env=BRIEFLY) as job:
        result = job.wait(TIMEOUT)
    assert result.status == DRAINED, result
    assert "ends abruptly: GDRT_DRAIN_TIME is up, and rank" in result.stderr, result


@pytest.mark.parametrize("supervised", [False, pytest.param(True, marks=LONG)])
@pytest.mark.parametrize("how", ["exits", pytest.param("hangs", marks=LONG)])
def test_nor_does_a_driver_that_never_returns(rig, launcher, supervised, how):
    rig.use(launcher, supervised)
    env = {"GDRT_DRAIN_TIME": "8s"} if how == "hangs" else {}
    with rig.draining("driver", how, running=rig.workers, env=env) as job:
        result = rig.finish(job)
    assert result.status == DRAINED, result
    cause = "called exit(1)" if how == "exits" else "the driver has not returned"
    assert cause in result.stderr, result
    assert not set(started(result)) & set(started(rig.rerun("steps", 64)))


@pytest.mark.parametrize(
    ("launcher", "how"),
    [("mpirun", "stops"), ("mpirun", "finalises"), ("srun", "stops")],
    indirect=["launcher"],
)
def test_every_rank_of_an_mpi_program_hears_in_the_same_phase(rig, launcher, how):
    rig.use(launcher)
    with rig.draining("embedded", how, running=3) as job:
        result = job.wait(TIMEOUT)
    assert_drained_in_order(result)
    phases = [each.phase for each in result.records("drained")]
    assert phases == phases[:1] * 3


@pytest.mark.parametrize("name", ["GDRT_DEADLINE", "SLURM_JOB_END_TIME"])
def test_it_drains_ahead_of_a_deadline(rig, name):
    env = {name: "00:00:04" if name == "GDRT_DEADLINE" else int(time.time()) + 6}
    with rig.start("stuck", "listens", env=env) as job:
        result = job.wait(TIMEOUT)
    assert result.status == DRAINED and started(result), result
    assert f"draining, since {name} is " in result.messages[0]


@pytest.mark.parametrize(
    ("ends_in", "env"),
    [(2, {"GDRT_CHECKPOINT_DIR": None}), (2, {"GDRT_DEADLINE": "never"}), (-60, {})],
    ids=["no-folder", "never", "limit-raised"],
)
def test_slurms_end_time_counts_only_where_it_helps(rig, ends_in, env):
    end = int(time.time()) + ends_in
    with rig.start("steps", 2, env=env | {"SLURM_JOB_END_TIME": end}) as job:
        job.await_output("^started ")
        time.sleep(max(0.3, end - time.time()))
        rig.finish(job).succeeded_quietly()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("GDRT_DRAIN_SIGNAL", "USR1,KILL", "KILL is not one of none, USR1, USR2, TERM"),
        ("GDRT_DEADLINE", "0", "is not a time above zero"),
        ("GDRT_DEADLINE", "01:61:00", "is not a time above zero"),
        ("GDRT_DEADLINE", "18:00", "is not a time above zero"),
        ("GDRT_DEADLINE", "1000000000", "GDRT_DEADLINE passed "),
    ],
)
def test_a_bad_setting_is_no_reason_to_requeue(rig, name, value, message):
    result = run([DRAIN, "steps", 1], env=rig.env | {name: value})
    assert result.status == 1 and message in result.cause, result


def test_a_guest_leaves_on_its_signal_and_the_job_goes_on(rig, tmp_path):
    file = tmp_path / "scheduler.json"
    with (
        rig.start("steps", STEPS, env={"GDRT_SCHEDULER_FILE": file}) as job,
        rig.start("steps", env={"GDRT_JOIN": file}) as guest,
    ):
        guest.await_output("^started ")
        rig.send(guest)
        guest.await_output("is leaving the job: .* has got SIGUSR1", on_stderr=True)
        assert "draining" not in rig.finish(job).succeeded().stderr
        guest.wait(TIMEOUT).succeeded()


def test_a_signal_to_a_worker_that_is_being_replaced_is_not_lost(rig, tmp_path):
    rig.use(MPIRUN, supervised=True)
    is_heir, may_start = tmp_path / "is-heir", tmp_path / "may-start"
    wait = f"until [ -e {may_start} ]; do sleep 0.05; done"
    gate = f'[ ! -e {is_heir} ] || {{ echo "gate $PPID"; {wait}; }}'
    rig.prefix = [*SUPERVISOR, "sh", "-c", gate + '; exec "$@"', "sh"]
    with rig.start("steps", STEPS) as job:
        job.await_output("^started ", rig.workers, TIMEOUT)
        is_heir.touch()
        rig.send(job, signal.SIGKILL)
        os.kill(int(job.await_output(r"^gate (\d+)")[0]), signal.SIGUSR1)
        may_start.touch()
        job.await_output("^gdrt: draining, since ", on_stderr=True)
        assert rig.finish(job).status == DRAINED
