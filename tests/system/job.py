"""One launched command: its output, its time limit, and the ending of all that it started."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

POLL_SECONDS = 0.01
GRACE_SECONDS = 5


def wait_until(condition, timeout):
    """The condition's first true value, or None if there is none in time."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            return None
        time.sleep(POLL_SECONDS)
    return value


def _value(text):
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    return text


@dataclass(frozen=True)
class Result:
    command: str
    status: int  # negative for a signal
    stdout: str
    stderr: str
    seconds: float

    def __repr__(self):
        return (
            f"`{self.command}` ended with status {self.status} after {self.seconds:.1f} s\n"
            f"--- stdout\n{self.stdout[-6000:]}\n--- stderr\n{self.stderr[-6000:]}"
        )

    @property
    def messages(self):
        """The runtime's lines on stderr, without the launcher's."""
        return [line for line in self.stderr.splitlines() if line.startswith("gdrt: ")]

    @property
    def cause(self):
        """The first of them, but for another rank's abort, which a launcher may pass on sooner."""
        return next((line for line in self.messages if "MPI_Finalize would wait" not in line), "")

    def succeeded(self):
        __tracebackhide__ = True
        if self.status != 0:
            pytest.fail(repr(self))
        return self

    def succeeded_quietly(self):
        __tracebackhide__ = True
        if self.status != 0 or self.stderr:
            pytest.fail(repr(self))
        return self

    def records(self, label, **wanted):
        """The lines "label name=value ..." on stdout that have the wanted values, as objects."""
        lines = re.findall(rf"^{label} (.*)", self.stdout, re.MULTILINE)
        fields = [{k: _value(v) for k, v in re.findall(r"(\w+)=(\S*)", line)} for line in lines]
        return [SimpleNamespace(**each) for each in fields if wanted.items() <= each.items()]

    def json(self):
        return json.loads(self.succeeded().stdout)


def _live_members(session):
    """Open MPI gives each rank its own process group, and MPICH its own session."""
    members, children = set(), defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        stat = folder / "stat"  # a glob of these would raise for a process that has just gone
        with contextlib.suppress(OSError, IndexError):
            state, parent, _, its_session = stat.read_text().rpartition(")")[2].split()[:4]
            if state != "Z":
                children[int(parent)].append(int(folder.name))
                if int(its_session) == session:
                    members.add(int(folder.name))
    unvisited = list(members)
    while unvisited:
        offspring = children.pop(unvisited.pop(), [])
        members.update(offspring)
        unvisited += offspring
    return sorted(members)


class Job:
    """Use it in a `with` block; whatever still runs at the block's end is ended."""

    def __init__(self, argv, env, own_doing=""):
        """`own_doing` matches a line on stderr that the rig causes, which results leave out."""
        self._own_doing = re.compile(own_doing, re.MULTILINE)
        self.command = shlex.join(argv)
        self._folder = tempfile.TemporaryDirectory(prefix="gdrt-output-")
        self._stdout = Path(self._folder.name, "stdout")
        self._stderr = Path(self._folder.name, "stderr")
        self._started = time.monotonic()
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            self._process = subprocess.Popen(
                argv,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._end()
        self._folder.cleanup()

    def processes(self):
        """The ids of its live processes. Ranks under srun belong to Slurm, and are not listed."""
        return _live_members(self._process.pid)

    def await_output(self, pattern, count=1, timeout=60, on_stderr=False):
        """Wait until the output matches `count` times, and return the matches."""
        __tracebackhide__ = True
        output = self._stderr if on_stderr else self._stdout

        def matches():
            found = re.findall(pattern, output.read_text(errors="replace"), re.MULTILINE)
            return found if len(found) >= count else None

        wait_until(lambda: matches() or self._process.poll() is not None, timeout)
        return matches() or self._give_up(f"it never printed {pattern!r} {count} times")

    def so_far(self):
        """Its result until now, whose status is None while it runs."""
        self._process.poll()
        return self._result()

    def wait(self, timeout):
        __tracebackhide__ = True
        if not wait_until(lambda: self._process.poll() is not None, timeout):
            self._give_up(f"it was still running after {timeout} s")
        return self._result()

    def _give_up(self, reason):
        __tracebackhide__ = True
        self._end()
        pytest.fail(f"{reason}: {self._result()!r}")

    def _result(self):
        return Result(
            self.command,
            self._process.returncode,
            self._stdout.read_text(errors="replace"),
            self._own_doing.sub("", self._stderr.read_text(errors="replace")),
            time.monotonic() - self._started,
        )

    def _end(self):
        # SIGTERM comes first, since only srun itself can cancel its job.
        for number in (signal.SIGTERM, signal.SIGKILL):
            for pid in self.processes():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
                    os.kill(pid, signal.SIGCONT)
            wait_until(lambda: not self.processes(), GRACE_SECONDS)
        self._process.wait()
