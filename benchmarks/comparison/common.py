"""What the comparisons share: two cores, a job of gdrt-bench, and how to report."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

HERE = Path(__file__).resolve().parents[1]
WORKERS = 2
JOB_ENVIRONMENT = {
    "GDRT_SCHEDULER_WORKS": "0",
    "UCX_NET_DEVICES": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    # As variables, since MPICH's mpirun would refuse the flags.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


@dataclass(frozen=True)
class Ratio:
    workload: str
    peer: str
    speed_up: float  # above 1, libgdrt is faster


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).stem.replace('_', '-')}: {message}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_with_common_flags(parser: argparse.ArgumentParser, runs: int) -> argparse.Namespace:
    add = parser.add_argument
    add("--build", type=Path, default=HERE.parent / "build", help="the build folder (build/)")
    add("--rounds", type=positive, default=3, help="turns that each engine takes (3)")
    add(
        "--runs",
        type=positive,
        default=runs,
        help=f"timed runs in a turn, after a warm-up ({runs})",
    )
    arguments = parser.parse_args()
    if not (arguments.build / "benchmarks/gdrt-bench").exists():
        fail(f"{arguments.build} has no gdrt-bench; run bin/quickstart, or give --build")
    return arguments


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    except OSError as error:
        fail(f"cannot run {command[0]}: {error.strerror}; bin/quickstart installs what is missing")
    if done.returncode != 0:
        said = done.stderr or done.stdout
        fail(f"`{shlex.join(command)}` ended with status {done.returncode}:\n{said}")
    return done.stdout


def keep_to_two_cores() -> list[int]:
    """Confines this process and its children, since a worker uses every core that it is given."""
    cpu_of_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cpu_of_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    cpus = list(cpu_of_core.values())
    if len(cpus) < WORKERS:
        cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[:WORKERS])
    return cpus[:WORKERS]


def run_job(command: list[str], n_ranks: int = WORKERS + 1) -> Any:
    """Runs a program on rank 0 and the workers, and returns the JSON that it prints."""
    mpirun = ["mpirun", "--bind-to", "none", "-n", str(n_ranks)]
    return json.loads(output_of([*mpirun, *command], os.environ | JOB_ENVIRONMENT))


def run_bench(arguments: argparse.Namespace, benchmark: str, flags: list[str]) -> Any:
    bench = str(arguments.build / "benchmarks/gdrt-bench")
    return run_job([bench, benchmark, "--json", "-t", "cpu", "--runs", str(arguments.runs), *flags])


def describe(samples: list[float], decimals: int, unit: str = "") -> str:
    """The median, and the range."""
    median, least, most = (f"{of(samples):,.{decimals}f}" for of in (statistics.median, min, max))
    return f"{median}{unit} ({least}-{most})"
