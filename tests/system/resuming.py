"""Runs of programs/resume that share a checkpoint folder."""

import os
import signal
from contextlib import suppress
from dataclasses import dataclass

from job import Result
from launch import program, run, start

RESUMER = program("resume/resumer")
MARK = b"\x9aREC"  # what each record of a log starts with
RESUMING = "gdrt: resuming from "


@dataclass(frozen=True)
class Outcome:
    result: Result
    ran: list  # the names of the tasks that ran and the tables that were not restored, sorted

    @property
    def digests(self):
        return {each.name: each.digest for each in self.result.records("result")}

    @property
    def warnings(self):
        return [line for line in self.result.messages if not line.startswith(RESUMING)]


class Checkpoint:
    def __init__(self, home):
        self.home = home
        self.folder = home / "checkpoint"
        self.environment = {"GDRT_TEST_FLAGS": home, "GDRT_CHECKPOINT_DIR": self.folder}

    def take_tally(self):
        tally = self.home / "tally"
        names = tally.read_text().split() if tally.exists() else []
        tally.unlink(missing_ok=True)
        return sorted(names)

    def start(self, words, **how):
        return start([RESUMER, *words.split()], env=self.environment, **how)

    def attempt(self, words, env=None, prefix=(), **how):
        argv = [*prefix, RESUMER, *words.split()]
        result = run(argv, env=self.environment | (env or {}), **how)
        return Outcome(result, self.take_tally())

    def run(self, words, **how):
        """It must succeed with no warning."""
        outcome = self.attempt(words, **how)
        assert outcome.result.succeeded() and not outcome.warnings, outcome.result
        return outcome

    def without(self, words, **how):
        """The same work with no checkpoint, which gives the right results."""
        outcome = self.run(words, env={"GDRT_CHECKPOINT_DIR": None}, **how)
        assert outcome.digests and not outcome.result.messages, outcome.result
        return outcome

    def logs(self):
        return sorted(self.folder.glob("*.records"))

    def count_records(self):
        return sum(log.read_bytes().count(MARK) for log in self.logs())

    def contents(self):
        """But for the lock, which its holder keeps rewriting."""
        files = self.folder.iterdir()
        return {file.name: file.suffix == ".lock" or file.read_bytes() for file in files}


def kill_all(job):
    for pid in job.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
