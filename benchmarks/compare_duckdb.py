#!/usr/bin/env python3
"""Runs `gdrt-bench merge` on two host workers and DuckDB on two threads, in turns.

Both have the same two cores and the same shape of data, first with dense keys and then with
scrambled ones. Inputs are in each engine's own format before the clock starts. Each result is
materialised on the clock, and checked off it. DuckDB and NumPy are installed into .venv.
"""

import argparse
import os
import statistics
import sys
from dataclasses import dataclass, field
from pathlib import Path

from comparing import (
    HERE,
    WORKERS,
    describe,
    fail,
    keep_to_two_cores,
    output_of,
    parse_with_common_flags,
    positive,
    run_bench,
)

VENV = HERE.parent / ".venv"
MATCH_FRACTION = 0.3


@dataclass
class Comparison:
    keys: str
    gdrt_seconds: list[float] = field(default_factory=list)
    duckdb_seconds: list[float] = field(default_factory=list)
    # For each job, its peak resident memory over its input, after each run.
    memory_ratios: list[list[float]] = field(default_factory=list)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-c", "--chunk-size", type=positive, default=10_000_000, help="rows per worker and table")
    arguments = parse_with_common_flags(parser, runs=10)
    if arguments.chunk_size < WORKERS:
        fail(f"--chunk-size must be at least {WORKERS}")
    return arguments


def enter_venv() -> None:
    """Returns only in the project's own Python, with the pinned peers installed."""
    python = str(VENV / "bin/python")
    if Path(sys.prefix).resolve() != VENV.resolve():
        if not (VENV / "bin/pip").exists():
            output_of([sys.executable, "-m", "venv", str(VENV)])
        os.execv(python, [python, __file__, *sys.argv[1:]])
    output_of([python, "-m", "pip", "install", "--requirement", str(HERE / "requirements.txt")])


def run_gdrt(arguments: argparse.Namespace, comparison: Comparison, expected_rows: int) -> None:
    flags = ["-c", str(arguments.chunk_size), "--frac-match", str(MATCH_FRACTION)]
    if comparison.keys == "scrambled":
        flags.append("--scramble-keys")
    report = run_bench(arguments, "merge", flags)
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
            describe(ours, 3, " s"),
            describe(theirs, 3, " s"),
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
