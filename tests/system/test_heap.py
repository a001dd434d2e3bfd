"""Failing each allocation in turn gives an error or success, and no crash, hang or leak.

programs/heap runs the trials and judges each call. `pytest -rP` shows how they ended.
"""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest
from launch import BUILD, HOST, SANITIZED, STAGED, program, run

HEAP = program("heap/bin/heap")
FILES = {"heap": HEAP, "libgdrt-cuda.so": program("heap/lib/libgdrt-cuda.so")}

TASKS = "tasks failures nesting maps queue data broadcast shuffle appends stats"
OPERATORS = "load repartition join outer-join broadcast-join group sort"
ARROW = "arrow-arrays arrow-streams arrow-conversions"
EVERYTHING = f"start {TASKS} {OPERATORS} {ARROW}"
LARGE = "large-repartition large-join large-group large-sort"
SPILLING = f"spill appends large-copy {LARGE} hot-join"
ACROSS_RANKS = "start tasks nesting data broadcast shuffle stats phase exchange"
EXIT_LOST = 3

# Alone, and under mpirun.
QUICK_START = [{"UCX_TLS": "self"}, {"OMPI_MCA_odls_base_sigkill_timeout": 0}]

# Each buffer is then an allocation that can fail.
UNPOOLED = {"GDRT_POOL": "no"}
TINY_BUDGETS = {"GDRT_HOST_MEMORY": "1MiB", "GDRT_DEVICE_MEMORY": "1MiB"}

# The job is lost only if a failure below one of these leaves no way to go on, or to tell anyone.
CANNOT_GO_ON = {
    "sched_step": "the scheduler's records",
    "shuffler_on_open": "a worker's record of a shuffle",
    "keep_for_later": "the same",
    "mailbag_address": "a message on its way out",
    "message_begin": "the same",
    "write_bytes": "the same",
    "net_send_batch": "the same",
    "chunk_new": "the same, in an exchange",
    "traffic_on_batch at traffic.c": "a message on its way in",
    "file_packet": "the same, in an exchange",
    "loop_start_progress_thread": "the progress thread",
    "thread_start_for_tasks": "the thread of rank 0's worker",
}


def name_frames(output):
    """For each "file+offset" in the output, its "function at source:line", with those inlined."""
    names = {}
    for file in FILES:
        offsets = sorted(set(re.findall(rf"[=,]{re.escape(file)}\+(\w+)", output)))
        if offsets:
            command = ["addr2line", "-afips", "-e", FILES[file]]
            listing = subprocess.check_output(command, input="\n".join(offsets), text=True)
            for offset, text in re.findall(r"0x0*(\w+): (.*(?:\n \(inlined.*)*)", listing):
                names[f"{file}+{offset}"] = text.split("\n (inlined by) ")
    return names


@dataclass
class Trial:
    text: str
    names: dict
    stays_exhausted: bool

    def stack(self, line):
        frames = line.partition("stack=")[2].split(",")
        return [name for frame in frames for name in self.names.get(frame, [])]

    def lines(self, label):
        return re.findall(rf"^{label} .*", self.text, re.MULTILINE)

    def outcome(self):
        victims = self.lines("victim")
        if self.lines("fault") or not (self.lines("ended") or self.lines("lost")):
            return "fault"
        if self.lines("lost"):
            return "lost" if victims and self.had_to_be_lost(victims[0]) else "fault"
        if not victims:
            return "nothing failed"
        return "success" if self.lines("ended") == ["ended errors=0"] else "error"

    def had_to_be_lost(self, victim):
        """With no memory at all, the next message loses it, whatever failed first."""
        return self.stays_exhausted or any(
            frame.startswith(tuple(CANNOT_GO_ON)) for frame in self.stack(victim)
        )

    def __str__(self):
        return "\n".join(
            "\n        ".join([line.partition("stack=")[0], *self.stack(line)[:12]])
            for line in self.text.splitlines()
        )


def judge(output, stays_exhausted=False):
    __tracebackhide__ = True
    names = name_frames(output)
    trials = [Trial(text, names, stays_exhausted) for text in re.split(r"(?m)^trial ", output)[1:]]
    outcomes = Counter(trial.outcome() for trial in trials)
    print(dict(outcomes))
    if outcomes["fault"]:
        faults = [str(trial) for trial in trials if trial.outcome() == "fault"]
        pytest.fail(f"{len(faults)} trials went wrong:\n\n" + "\n\n".join(faults[:5]))
    assert outcomes["error"] > 0, output[-2000:]


class Campaign:
    """Runs the program, and judges its log."""

    def __init__(self, folder, is_long):
        self._folder = folder
        self._log = folder / "ledger.log"
        self.is_long = is_long and not SANITIZED

    def reach(self, depth, *options, long=()):
        """The first allocation from each stack of this depth; under --long, by default, all."""
        return long if self.is_long else ["-r", 1, "-d", 2 if SANITIZED else depth, *options]

    def run(self, workloads, options, env, **how):
        __tracebackhide__ = True
        argv = [HEAP, *options, self._folder / "ledger", *workloads.split()]
        env = QUICK_START[how.get("ranks", 1) > 1] | {"GDRT_SCRATCH_DIR": self._folder} | env
        result = run(argv, env=env, timeout=3600, **how)
        while result.status == EXIT_LOST and self._has_ended_with_its_cause(result):
            result = run(argv, env=env, timeout=3600, **how)
        log = self._log.read_text()
        print(result.stderr[-6000:] if result.status else "")
        judge(log, "-e" in options)
        assert result.status == 0 and f"done workloads={len(workloads.split())}" in log, result

    @staticmethod
    def _has_ended_with_its_cause(result):
        has_cause = any(re.search("lost: .*(heap memory|start thread)", m) for m in result.messages)
        return has_cause and not re.search("signal|Sanitizer", result.stderr)


@pytest.fixture
def campaign(tmp_path, request):
    return Campaign(tmp_path, request.config.getoption("--long"))


def test_every_workload(campaign):
    campaign.run(EVERYTHING, campaign.reach(6), UNPOOLED)


def test_pools_that_cannot_grow(campaign):
    campaign.run("start tasks data join sort", campaign.reach(2, "-s"), {})


def test_memory_that_stays_exhausted(campaign):
    campaign.run(EVERYTHING, ["-e", *campaign.reach(2)], UNPOOLED)


def test_operators_with_threads_and_buckets(campaign):
    campaign.run(LARGE, ["-s", *campaign.reach(2)], UNPOOLED | {"OMP_NUM_THREADS": 2})


def test_spilling_and_operators_in_steps(campaign):
    """Their steps repeat the same allocations thousands of times."""
    options = campaign.reach(2, long=["-r", 3, "-d", 8])
    campaign.run(SPILLING, ["-s", *options], UNPOOLED | TINY_BUDGETS)


@pytest.mark.long
@pytest.mark.parametrize("stays_exhausted", [False, True])
@pytest.mark.parametrize("backend", [HOST, STAGED], ids=lambda b: b.name)
def test_spilling_from_pools(campaign, backend, stays_exhausted):
    options = ["-s", "-r", 1, "-d", 3] + ["-e"] * stays_exhausted
    workloads = SPILLING if backend == HOST else "spill appends large-copy"
    campaign.run(workloads, options, TINY_BUDGETS, backend=backend)


def test_an_emulated_gpu(campaign):
    workloads = EVERYTHING if campaign.is_long else "start tasks shuffle join sort arrow-arrays"
    campaign.run(workloads, ["-s", *campaign.reach(2)], UNPOOLED, backend=STAGED)


@pytest.mark.parametrize(
    "backend", [HOST, pytest.param(STAGED, marks=pytest.mark.long)], ids=lambda b: b.name
)
def test_across_ranks(campaign, backend):
    """Only a sample, since each lost job needs a new launch."""
    options = campaign.reach(2, "-s", long=["-r", 1, "-d", 4])
    campaign.run(ACROSS_RANKS, options, UNPOOLED, ranks=3, backend=backend)


@pytest.mark.long
def test_a_start_on_several_nodes(campaign, srun):
    campaign.run("start", ["-s", "-r", 1, "-d", 3], {}, ranks=3, launcher=srun)


@pytest.mark.long
def test_spilling_across_ranks(campaign):
    options = ["-s", "-r", 1, "-d", 3]
    campaign.run("spill appends large-join", options, {"GDRT_HOST_MEMORY": "2MiB"}, ranks=3)


def test_the_library_allocates_in_no_other_way():
    """A new way needs a wrapper in programs/heap."""
    symbols = subprocess.check_output(["nm", "-u", BUILD / "lib/libgdrt-internal.a"], text=True)
    others = "posix_memalign|memalign|valloc|strndup|v?asprintf|getline|getdelim|mremap|thrd_create"
    assert re.search(r" U malloc$", symbols, re.MULTILINE)
    assert not re.findall(rf" U _*({others})(?:_chk)?$", symbols, re.MULTILINE)
