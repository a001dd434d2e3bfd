"""Workers and clients that come to a published job, and those that are turned away."""

import os
import re
import signal
import stat

import pytest
from launch import BUILD, PROMPTLY, TIMEOUT, program, run, start

GROWER = program("jobs/growing")
TIMED_OUT, INVALID = 4, 1


class Site:
    def __init__(self, folder, flags):
        self.file, self.flags = folder / "job.gdrt", flags

    def host(self, *argv, **how):
        env = self.flags.environment | {"GDRT_SCHEDULER_FILE": self.file}
        return start([GROWER, *argv], env=env, **how)

    def guest(self, file=None, env=None, argv=(GROWER, "hold"), **how):
        env = self.flags.environment | {"GDRT_JOIN": file or self.file} | (env or {})
        return start(argv, env=env, **how)

    def finish(self, job):
        self.flags.raise_flag("go")
        result = job.wait(TIMEOUT).succeeded()
        assert result.records("verified") and not self.file.exists(), result
        return result

    def forge(self, key, value):
        forged = self.file.with_name("forged.gdrt")
        forged.write_text(re.sub(rf"(?m)^{key} .*$", f"{key} {value}", self.file.read_text()))
        return forged


@pytest.fixture
def site(tmp_path, flags):
    return Site(tmp_path, flags)


def refusal(guest):
    with guest:
        result = guest.wait(PROMPTLY)
    assert result.status == 1, result
    return result.messages[-1]


def test_guests_wait_for_the_file_and_the_driver_for_them(site):
    with site.guest(ranks=2) as guests:
        guests.await_output("waiting up to 600 s for a job to write it", on_stderr=True)
        with site.host("hold", 4, ranks=3) as job:
            job.await_output("^holding workers=4")
            assert stat.S_IMODE(site.file.stat().st_mode) == 0o600
            site.finish(job)
        assert len(guests.wait(PROMPTLY).succeeded().records("made")) == 2


@pytest.mark.parametrize(("number", "makings"), [(signal.SIGTERM, 1), (signal.SIGKILL, 2)])
def test_a_guest_that_leaves_hands_its_data_over_and_a_dead_ones_is_rebuilt(site, number, makings):
    with site.host("hold", 2, ranks=2) as job, site.guest() as guest:
        job.await_output("^holding")
        os.kill(guest.processes()[0], number)
        assert guest.wait(PROMPTLY).status == (0 if number == signal.SIGTERM else -number)
        site.finish(job)
    assert sorted(site.flags.counter(f"made.{i}") for i in range(2)) == [1, makings]


def test_strangers_are_refused_with_the_reason_and_the_job_is_unharmed(site):
    with site.host("hold", 1, ranks=2) as job:
        job.await_output("^holding")
        assert "the token is wrong" in refusal(site.guest(site.forge("token", "5" * 32)))
        assert "speaks version 99 of the protocol" in refusal(
            site.guest(site.forge("protocol", 99))
        )
        assert "is registered" in refusal(site.guest(argv=[BUILD / "bin/gdrt", "cluster"]))
        assert "is still running" in refusal(site.host("hold", 1))
        assert "has joined" not in site.finish(job).stderr


def test_a_killed_jobs_file_is_stale_until_the_job_is_started_again(site):
    with site.host("hold", 1) as job:
        job.await_output("^holding")
        os.kill(job.processes()[0], signal.SIGKILL)
        job.wait(PROMPTLY)
    assert "is stale" in refusal(site.guest(env={"GDRT_STALE_TIMEOUT": 0}))
    with site.guest(env={"GDRT_STALE_TIMEOUT": "1min"}) as guest:
        guest.await_output("is stale", on_stderr=True)
        with site.host("hold", 2) as job:
            site.finish(job)
        guest.wait(PROMPTLY).succeeded()


def test_a_file_that_never_comes_or_is_dasks(site):
    assert "GDRT_JOIN_TIMEOUT" in refusal(site.guest(env={"GDRT_JOIN_TIMEOUT": "0.2s"}))
    site.file.write_text('{"type": "Scheduler", "address": "tcp://127.0.0.1:8786"}')
    assert "Dask" in refusal(site.guest())


def test_guests_exit_when_the_scheduler_is_gone(site):
    with site.host("hold", 3) as job, site.guest(ranks=2) as guests:
        job.await_output("^holding")
        os.kill(job.processes()[0], signal.SIGKILL)
        result = guests.wait(PROMPTLY)
    assert result.status != 0 and "rank 0" in result.cause, result


def test_a_wait_for_workers_times_out_or_fails_if_none_can_come(site):
    with site.host("wait") as job:
        assert job.wait(TIMEOUT).succeeded().records("waited", status=TIMED_OUT)
    assert run([GROWER, "wait"]).succeeded().records("waited", status=INVALID)
