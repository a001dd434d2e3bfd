#!/usr/bin/env python3
"""Runs `gdrt-bench merge` on two host workers and DuckDB on two threads, in turns.

Both have the same two cores and the same shape of data, first with dense keys and then with
scrambled ones. Inputs are in each engine's own format before the clock starts. Each result is
materialised on the clock, and checked off it. DuckDB and NumPy are installed into .venv.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
VENV = HERE.parent / ".venv"
WORKERS = 2
MATCH_FRACTION = 0.3
JOB_ENVIRONMENT = {
    "GDRT_SCHEDULER_WORKS": "0",
    "UCX_NET_DEVICES": "lo",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


@dataclass
class Comparison:
    keys: str
    gdrt_seconds: list[float] = field(default_factory=list)
    duckdb_seconds: list[float] = field(default_factory=list)
    # For each job, its peak resident memory over its input, after each run.
    memory_ratios: list[list[float]] = field(default_factory=list)


def fail(message: str) -> NoReturn:
    sys.exit(f"compare-duckdb: {message}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=HERE.parent / "build", help="the build folder (build/)")
    add("-c", "--chunk-size", type=positive, default=10_000_000, help="rows per worker and table")
    add("--rounds", type=positive, default=3, help="turns that each engine takes (3)")
    add("--runs", type=positive, default=10, help="timed runs in a turn, after a warm-up (10)")
    arguments = parser.parse_args()
    if arguments.chunk_size < WORKERS:
        fail(f"--chunk-size must be at least {WORKERS}")
    if not (arguments.build / "benchmarks/gdrt-bench").exists():
        fail(f"{arguments.build} has no gdrt-bench; run bin/quickstart, or give --build")
    return arguments


def output_of(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    except OSError as error:
        fail(f"cannot run {command[0]}: {error.strerror}; bin/quickstart installs what is missing")
    if done.returncode != 0:
        fail(f"`{shlex.join(command)}` ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def enter_venv() -> None:
    """Returns only in the project's own Python, with the pinned peers installed."""
    python = str(VENV / "bin/python")
    if Path(sys.prefix).resolve() != VENV.resolve():
        if not (VENV / "bin/pip").exists():
            output_of([sys.executable, "-m", "venv", str(VENV)])
        os.execv(python, [python, __file__, *sys.argv[1:]])
    output_of([python, "-m", "pip", "install", "--requirement", str(HERE / "requirements.txt")])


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


def run_gdrt(arguments: argparse.Namespace, comparison: Comparison, expected_rows: int) -> None:
    command = [
        *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
        *("-n", str(WORKERS + 1), str(arguments.build / "benchmarks/gdrt-bench"), "merge"),
        *("--json", "-t", "cpu", "-c", str(arguments.chunk_size), "--runs", str(arguments.runs)),
        *("--frac-match", str(MATCH_FRACTION)),
        *(["--scramble-keys"] if comparison.keys == "scrambled" else []),
    ]
    report = json.loads(output_of(command, os.environ | JOB_ENVIRONMENT))
    if not report["verified"] or report["rows_out"] != expected_rows:
        fail(f"libgdrt joined {report['rows_out']} rows, where DuckDB's data has {expected_rows}")
    comparison.gdrt_seconds += report["seconds"]
    comparison.memory_ratios.append(
        [peak / report["input_bytes"] for peak in report["peak_memory_bytes"]]
    )


def compare(arguments: argparse.Namespace, keys: str) -> Comparison:
    from duckdb_merge import DuckdbMerge

    comparison = Comparison(keys)
    peer = DuckdbMerge(arguments.chunk_size, WORKERS, MATCH_FRACTION, keys == "scrambled")
    for turn in range(1, arguments.rounds + 1):
        print(f"{keys} keys, round {turn} of {arguments.rounds}", file=sys.stderr)
        run_gdrt(arguments, comparison, peer.expected.rows)
        peer.time_join()
        comparison.duckdb_seconds += [peer.time_join() for _ in range(arguments.runs)]
    peer.close()
    return comparison


def describe(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.3f} s ({min(seconds):.3f}-{max(seconds):.3f})"


def print_row(*cells: str) -> None:
    print("{:<11}{:<25}{:<25}{:<10}{}".format(*cells))


def print_report(arguments: argparse.Namespace, cpus: list[int], results: list[Comparison]) -> None:
    from duckdb_merge import VERSION

    print(f"{arguments.chunk_size * WORKERS:,} rows per table, on CPUs {cpus}.")
    print(f"Median (and range) of {arguments.rounds} x {arguments.runs} runs.")
    print("Memory is the peak of all libgdrt's ranks over the input, in the job that used most.\n")
    print_row("Keys", "libgdrt", f"DuckDB {VERSION}", "Speed-up", "Memory")
    for result in results:
        ours, theirs = result.gdrt_seconds, result.duckdb_seconds
        memory = max(result.memory_ratios, key=max)
        print_row(
            result.keys,
            describe(ours),
            describe(theirs),
            f"{statistics.median(theirs) / statistics.median(ours):.2f}x",
            f"{memory[0]:.2f}x after run 1, {memory[-1]:.2f}x after run {len(memory)}",
        )


def main() -> None:
    arguments = parse_arguments()
    enter_venv()
    cpus = keep_to_two_cores()
    print_report(arguments, cpus, [compare(arguments, keys) for keys in ("dense", "scrambled")])


if __name__ == "__main__":
    main()
