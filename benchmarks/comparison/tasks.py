"""`gdrt-bench tasks`, in turns with StarPU, a bare MPI loop and Dask.

StarPU's workers are threads of one process, and for each figure it is given the better of its
default and eager schedulers. It is installed with apt if it is missing.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from .common import HERE, WORKERS, Ratio, describe, fail, output_of, run_bench, run_job

STARPU_MODULES = ("starpu-1.4", "starpu-1.3")  # as in meson.build
STARPU_ENGINES = {"StarPU, default": {}, "StarPU, eager": {"STARPU_SCHED": "eager"}}
GDRT, MPI = "libgdrt", "MPI loop"
FIGURES = {"tasks_per_s": "Tasks/s", "round_trip_us": "Round trip, us", "chain_us": "Chain, us"}

Samples = dict[str, list[float]]  # of each figure


def find_starpu() -> str | None:
    """Its version, if it is installed."""
    for module in STARPU_MODULES:
        query = [os.environ.get("PKG_CONFIG", "pkg-config"), "--modversion", module]
        found = subprocess.run(query, capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    return None


def install_starpu() -> str:
    advice = "run as root: apt-get install libstarpu-dev; or add StarPU to PKG_CONFIG_PATH"
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    if not all(map(shutil.which, [*as_root, "apt-get"])):
        fail(f"StarPU is missing; {advice}")
    print("installing libstarpu-dev", file=sys.stderr)
    apt_get = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    apt_get += ["-o", "DPkg::Lock::Timeout=300"]
    # The update may fail on a source that we do not need. Only the outcome counts.
    for step in (["update"], ["install", "-y", "--no-install-recommends", "libstarpu-dev"]):
        subprocess.run([*apt_get, *step], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    return find_starpu() or fail(f"StarPU could not be installed; {advice}")


def build_peers(build: Path) -> None:
    """They get the compiler and the flags that libgdrt has."""
    if "starpu_tasks.c" not in (build / "compile_commands.json").read_text():
        output_of(["meson", "setup", "--reconfigure", str(build), str(HERE.parent)])
    programs = ("gdrt-bench", "mpi-loop", "starpu-tasks")
    output_of(["ninja", "-C", str(build), *(f"benchmarks/{program}" for program in programs)])


def peer_command(arguments: argparse.Namespace, program: str) -> list[str]:
    counts = (arguments.runs, arguments.tasks, arguments.chain_length)
    return [str(arguments.build / "benchmarks" / program), *map(str, counts)]


def run_starpu(arguments: argparse.Namespace, settings: dict[str, str]) -> Any:
    environment = {name: value for name, value in os.environ.items() if name != "STARPU_SCHED"} | {
        "STARPU_NCPU": str(WORKERS),
        "STARPU_NCUDA": "0",
        "STARPU_NOPENCL": "0",
        "STARPU_WORKERS_GETBIND": "1",  # or it leaves the cores that it was given
        "STARPU_HOME": str(arguments.build.resolve() / "benchmarks"),  # for its calibration files
    }
    return json.loads(output_of(peer_command(arguments, "starpu-tasks"), environment | settings))


def run_round(arguments: argparse.Namespace) -> dict[str, Any]:
    """Each engine's report. One that finds a wrong result fails instead."""
    from . import dask_peer

    sizes = ["--tasks", str(arguments.tasks), "--chain-length", str(arguments.chain_length)]
    return {
        GDRT: run_bench(arguments, "tasks", sizes),
        **{name: run_starpu(arguments, settings) for name, settings in STARPU_ENGINES.items()},
        MPI: run_job(peer_command(arguments, "mpi-loop")),
        **({dask_peer.NAME: dask_peer.time_tasks()} if arguments.dask else {}),
    }


def measure(arguments: argparse.Namespace) -> dict[str, Samples]:
    results: dict[str, Samples] = defaultdict(lambda: defaultdict(list))
    for _ in range(arguments.rounds):
        for engine, report in run_round(arguments).items():
            if report["workers"] != WORKERS:
                fail(f"{engine} had {report['workers']} workers, not {WORKERS}")
            for figure, samples in report["samples"].items():
                results[engine][figure] += samples
    return results


def print_row(name: str, *cells: str) -> None:
    print(
        "".join(
            f"{cell:<{width}}" for cell, width in zip((name, *cells), (25, 37, 34, 0), strict=False)
        ).rstrip()
    )


def print_figures(results: dict[str, Samples]) -> None:
    print_row("", *FIGURES.values())
    for engine, samples in results.items():
        cells = [
            describe(samples[figure], 0 if figure == "tasks_per_s" else 2) for figure in FIGURES
        ]
        print_row(engine, *cells)
        if engine == GDRT:
            print_row("  through gdrt_map", describe(samples["map_tasks_per_s"], 0))
        if engine == MPI:
            print_row("  64 in flight a worker", describe(samples["deep_tasks_per_s"], 0))


def prepare(arguments: argparse.Namespace) -> None:
    print(f"StarPU is {find_starpu() or install_starpu()}.")
    build_peers(arguments.build)


def compare(arguments: argparse.Namespace) -> list[Ratio]:
    results = measure(arguments)
    print(f"\ntasks: {arguments.tasks:,} empty ones, and a chain of {arguments.chain_length:,}")
    print_figures(results)
    ours = {figure: median(samples) for figure, samples in results.pop(GDRT).items()}
    ratios = []
    for peer in ("StarPU", MPI, "Dask"):
        engines = [samples for name, samples in results.items() if name.startswith(peer)]
        if not engines:
            continue
        rate = max(median(each["tasks_per_s"]) for each in engines)
        trip, link = (
            min(median(each[figure]) for each in engines)
            for figure in ("round_trip_us", "chain_us")
        )
        ratios += [
            Ratio("map of empty tasks", peer, ours["map_tasks_per_s"] / rate),
            Ratio("empty tasks, a call each", peer, ours["tasks_per_s"] / rate),
            Ratio("round trip", peer, trip / ours["round_trip_us"]),
            Ratio("chain", peer, link / ours["chain_us"]),
        ]
    return sorted(ratios, key=lambda ratio: ratio.workload, reverse=True)
