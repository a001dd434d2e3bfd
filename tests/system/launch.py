"""Running a program as a user would: alone, under mpirun or under srun, on any back end.

result = run([BUILD / "benchmarks/gdrt-bench", "merge"], ranks=3, backend=backend)
result = run([program("lifecycle"), "workers"], ranks=8, launcher=srun)
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from job import Job

TESTS = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("GDRT_TEST_BUILD", TESTS.parent / "build")).resolve()
SANITIZED = os.environ.get("GDRT_TEST_SANITIZED", "")  # the sanitizers, as Meson names them
MINI_SLURM = str(TESTS / "mini-slurm")
TIMEOUT = 300 if SANITIZED else 30
PROMPTLY = 60 if SANITIZED else 10  # within which a job that cannot go on must have ended

# Settings of the shell that runs the tests must not reach the jobs.
SCRUBBED_PREFIXES = ("GDRT_", "UCX_", "SLURM_", "PBS_", "PMIX_", "OMP_", "CUDA_EMULATOR_")
# This one must: UCX's memory hooks crash under ThreadSanitizer.
KEPT = {"UCX_MEM_EVENTS"} if SANITIZED == "thread" else set()

# Unless a test says how many GPUs it wants, there are enough for any program, and so some to spare.
SPARE_GPUS = r"^gdrt: warning: \d+ of the job's \d+ GPUs (is|are) idle;.*\n"
# Unless it says how many CPUs a rank has, rank 0 may have a node of the test Slurm to itself.
SPARE_CORES = r"^gdrt: warning: \d+ of the job's \d+ cores are mostly idle, since rank 0 .*\n"
# A test that sets a budget may well pass it. One that wants to hear of that sets GDRT_LOG.
SPILLS = r"^gdrt: rank \d+ \(.*\) is spilling to disk, .*\n"
# On a slow machine, any job may last long enough to tell of its start and its progress.
PROGRESS = r"^gdrt: (.* started with \S+ ranks? on .*|after .*: \S+ of \S+ tasks.*)\n"


@functools.cache
def _mpirun_version():
    said = subprocess.run(["mpirun", "--version"], capture_output=True, text=True, timeout=60)
    return said.stdout


def has_open_mpi():
    return "HYDRA" not in _mpirun_version()


def has_open_mpi_5():
    return bool(re.search(r"\(Open MPI\) [5-9]", _mpirun_version()))


def program(name):
    """One of the programs in tests/system/programs."""
    return BUILD / "tests/system/programs" / name


@dataclass(frozen=True)
class Launcher:
    name: str
    options: tuple = ()
    slurm_dir: str = ""
    nodes: int = 1

    def with_options(self, *options):
        return replace(self, options=self.options + options)

    def on_nodes(self, nodes):
        return replace(self, nodes=nodes)

    def ranks_per_node(self, ranks):
        return -(-ranks // self.nodes)

    def leaves_cores_spare(self):
        return self.name == "srun" and not any("--cpus-per-task" in each for each in self.options)

    def entry(self):
        """What gets a command onto the machine that launches."""
        return [MINI_SLURM, "exec"] if self.name == "srun" else []

    def command(self, ranks):
        if self.name == "alone":
            assert ranks == 1
            return []
        if self.name == "mpirun":
            local = ["--allow-run-as-root", "--oversubscribe"] if has_open_mpi() else []
            return ["mpirun", *local, *self.options, "-n", str(ranks)]
        layout = [f"--nodes={min(self.nodes, ranks)}", "--exclusive", "--distribution=cyclic"]
        return ["srun", "--mpi=pmix", *layout, *self.options, "-n", str(ranks)]

    def environment(self):
        if self.name == "srun":
            return {"MINI_SLURM_DIR": self.slurm_dir}
        return {
            "UCX_NET_DEVICES": "lo",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_oob_tcp_if_include": "lo",
            # Probing for network fabrics is most of MPI's start-up time.
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "HYDRA_IFACE": "lo",
        }


ALONE = Launcher("alone")
MPIRUN = Launcher("mpirun")


@functools.cache
def count_real_gpus():
    if not shutil.which("nvidia-smi"):
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60)
    return sum(line.startswith("GPU ") for line in listing.stdout.splitlines())


@dataclass(frozen=True)
class Backend:
    name: str
    device: str  # as GDRT_DEVICE and the reports spell it
    emulated: bool = False
    cuda_aware_ucx: bool = False
    gpus: int = 0  # emulated on each node; by default one for each rank

    def with_gpus(self, gpus):
        return replace(self, gpus=gpus)

    def skip_if_absent(self):
        if self.device == "cuda" and not (BUILD / "lib/libgdrt-cuda.so").exists():
            pytest.skip("this build has no CUDA plug-in")
        if self.device == "cuda" and not self.emulated and not count_real_gpus():
            pytest.skip("this machine has no GPU")

    def wrapper(self, ranks_per_node, workers):
        self.skip_if_absent()
        if self.emulated:
            options = ["--cuda-aware-ucx"] if self.cuda_aware_ucx else []
            return [TESTS / "with-emulated-gpus", *options, self.gpus or ranks_per_node]
        if self.device == "cuda" and workers > count_real_gpus():
            pytest.skip(f"needs {workers} GPUs, and this machine has {count_real_gpus()}")
        return []

    def environment(self):
        return {"GDRT_DEVICE": self.device} | ({"CUDA_EMULATOR_SEED": "1"} if self.emulated else {})


HOST = Backend("host", "host")
STAGED = Backend("emulated-staged", "cuda", emulated=True)
DIRECT = Backend("emulated-direct", "cuda", emulated=True, cuda_aware_ucx=True)
REAL_GPU = Backend("real-gpu", "cuda")
BACKENDS = (HOST, STAGED, DIRECT, REAL_GPU)


def _environment(*layers):
    inherited = {
        k: v for k, v in os.environ.items() if k in KEPT or not k.startswith(SCRUBBED_PREFIXES)
    }
    merged = inherited | {"GDRT_TEST_BUILD": BUILD}
    for layer in layers:
        merged |= layer
    return {name: str(value) for name, value in merged.items() if value is not None}


def _rank_wrapper(rank_env, preload):
    """A shell between the launcher and each rank, for what the launcher itself must not see."""
    own_rank = '"${PMIX_RANK:-${PMI_RANK:-0}}"'
    steps = [
        f"[ {own_rank} != {rank} ] || export {name}={shlex.quote(str(value))}"
        for rank, settings in rank_env.items()
        for name, value in settings.items()
    ]
    if preload:
        steps.append(
            f'export LD_PRELOAD={shlex.quote(str(preload))}"${{LD_PRELOAD:+:$LD_PRELOAD}}"'
        )
        steps.append('export ASAN_OPTIONS="$ASAN_OPTIONS:verify_asan_link_order=0"')
    return ["sh", "-c", "; ".join([*steps, 'exec "$@"']), "sh"] if steps else []


def _leak_check_beside_mpi(wanted):
    """Telling MPI's leaks from ours needs full stacks, which makes malloc very slow."""
    choice = "fast_unwind_on_malloc=0" if wanted else "detect_leaks=0"
    return {"ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')} {choice}"}


def start(
    argv,
    *,
    ranks=1,
    launcher=None,
    backend=HOST,
    env=None,
    rank_env=None,
    preload=None,
    check_leaks=False,
):
    """Start a job, alone if it has one rank and under mpirun otherwise, unless told how.

    `env` is for every rank, and None there removes a variable. `rank_env` maps a rank to variables
    of its own. `preload` is a library to load into the ranks. In a sanitized build, a job that runs
    alone is always checked for leaks, and one under a launcher with `check_leaks`.
    """
    launcher = launcher or (ALONE if ranks == 1 else MPIRUN)
    is_alone = launcher == ALONE and "mpirun" not in argv
    sanitizer = {} if is_alone else _leak_check_beside_mpi(check_leaks)
    environment = _environment(launcher.environment(), backend.environment(), sanitizer, env or {})
    scheduler_works = ranks == 1 or environment.get("GDRT_SCHEDULER_WORKS") == "1"
    command = [
        *launcher.entry(),
        *backend.wrapper(launcher.ranks_per_node(ranks), ranks if scheduler_works else ranks - 1),
        *launcher.command(ranks),
        *_rank_wrapper(rank_env or {}, preload),
        *argv,
    ]
    spares = [SPARE_GPUS] if backend.device == "cuda" and not backend.gpus else []
    if "GDRT_PROGRESS" not in environment:
        spares.append(PROGRESS)
    if launcher.leaves_cores_spare():
        spares.append(SPARE_CORES)
    is_budgeted = any(
        "GDRT_HOST_MEMORY" in each for each in [environment, *(rank_env or {}).values()]
    )
    if is_budgeted and "GDRT_LOG" not in environment:
        spares.append(SPILLS)
    return Job([str(word) for word in command], environment, "|".join(spares))


def run(argv, *, timeout=TIMEOUT, **how):
    """Run a job to its end; the other arguments are those of `start`."""
    __tracebackhide__ = True
    with start(argv, **how) as job:
        return job.wait(timeout)
