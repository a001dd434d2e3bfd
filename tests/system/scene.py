"""A job that is to come to harm, and the checks that it has left nothing behind."""

import contextlib
import os
import re
import signal
from pathlib import Path

from cluster import login_node
from job import wait_until
from launch import BUILD, MINI_SLURM, MPIRUN, PROMPTLY, program, run, start

# Rank 0's line for each worker that the job goes on without.
LOSS = re.compile(
    r"^gdrt: warning: (?:guest )?rank (?P<rank>\d+) [^(\n]*\((?P<host>[^)]+)\) "
    r"(?:has died|has been silent|is cut off|has given up|has broken).*",
    re.MULTILINE,
)


def supervised(restarts=None):
    return [BUILD / "bin/gdrt", "run", *([] if restarts is None else ["--restarts", restarts])]


def on_login_node(cluster, line):
    return run(["sh", "-ec", line], launcher=login_node(cluster)).succeeded().stdout


def kill_node(cluster, node):
    """As when its power fails, nobody is told. Slurm would take minutes to find out by itself."""
    on_login_node(
        cluster,
        f"ip link set port{node}-0 nomaster; "
        f'kill -KILL "$(cat "$MINI_SLURM_DIR/state/node{node}.init")"; '
        f"scontrol update nodename=node{node} state=down reason=killed",
    )


class Scene:
    """Use it in a `with` block. The program is run by a name of its own, by which its processes
    can be found on every node, whoever has started them."""

    def __init__(self, folder, flags, name):
        self.program = folder / Path(name).name
        self.program.symlink_to(program(name))
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.flags = flags
        self._older_segments = set()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.send(signal.SIGKILL, self.processes())

    def start(self, arguments, prefix, env=None, **how):
        # Tests share a machine, and some kill jobs that have no supervisor to clear up.
        self._older_segments = _segments(how.get("launcher", MPIRUN))
        env = self.flags.environment | {"GDRT_SCRATCH_DIR": self.scratch} | (env or {})
        return start([*prefix, self.program, *arguments], env=env, **how)

    def frozen_with(self, own_pid):
        """A stopped process, by its id on its own node, and its stopped supervisor.
        Another victim that has stopped meanwhile is not among them."""
        for pid in self.processes():
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text()
                parent = int(re.search(r"^PPid:\s+(\d+)", status, re.MULTILINE)[1])
                is_victim = re.search(rf"^NSpid:.*\s{own_pid}$", status, re.MULTILINE)
                if is_victim and self.processes().get(parent) == "T":
                    return [pid, parent]
        return []

    def processes(self):
        """The state of each live one, by its id. Launchers and supervisors are among them."""
        states = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                if bytes(self.program) in (folder / "cmdline").read_bytes().split(b"\0"):
                    state = (folder / "stat").read_text().rpartition(")")[2].split()[0]
                    states[int(folder.name)] = state
        return states

    @staticmethod
    def send(number, processes):
        for pid in processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def check_no_process_is_left(self, result):
        __tracebackhide__ = True
        assert wait_until(lambda: not self.processes(), PROMPTLY), (self.processes(), result)

    def check_nothing_is_left(self, result, launcher):
        __tracebackhide__ = True
        self.check_no_process_is_left(result)
        files = list(self.scratch.iterdir())
        assert not files, (files, result)
        segments = _segments(launcher) - self._older_segments
        if launcher.name != "srun":  # where other programs have theirs
            ours = {str(process.pid) for process in result.records("process")}
            segments = {(shmid, creator) for shmid, creator in segments if creator in ours}
        assert not segments, (segments, result)


def _segments(launcher):
    """On the test Slurm, any shared memory; here, each System V segment's id and creator."""
    if launcher.name != "srun":
        titles, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
        return {(row[titles.index("shmid")], row[titles.index("cpid")]) for row in rows}
    nodes = " ".join(f"node{n + 1}" for n in range(launcher.nodes))
    listing = "tail -n +2 /proc/sysvipc/shm | cut -c-21; ls /dev/shm"
    each = f"'{MINI_SLURM}' ssh $node '{listing}' | sed \"s/^/$node /\""
    return set(on_login_node(launcher, f"for node in {nodes}; do {each}; done").splitlines())
