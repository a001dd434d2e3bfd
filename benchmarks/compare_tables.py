#!/usr/bin/env python3
"""Runs gdrt-bench's merge, groupby and sort on two host workers, in turns with their peers.

The peers are DuckDB and, for the sort, Polars. All have the same two cores and the same rows, in
their own format before the clock starts. Each result is materialised on the clock, and checked off
it. The peers are installed into .venv.
"""

import argparse
import os
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from table_peers import Peer

VENV = HERE.parent / ".venv"
MATCH_FRACTION = 0.3
SCALE = 10


@dataclass(frozen=True)
class Case:
    benchmark: str
    scramble_keys: bool = False
    string_keys: bool = False


CASES = {
    "merge": Case("merge"),
    "merge-scrambled": Case("merge", scramble_keys=True),
    "merge-strings": Case("merge", string_keys=True),
    "groupby": Case("groupby"),
    "groupby-scrambled": Case("groupby", scramble_keys=True),
    "sort": Case("sort", scramble_keys=True),
}


@dataclass
class Comparison:
    seconds: list[float] = field(default_factory=list)
    small_seconds: list[float] = field(default_factory=list)  # with the rows divided by SCALE
    # For each job, its peak resident memory over its input, after each run.
    memory_ratios: list[list[float]] = field(default_factory=list)
    peer_seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (all)")
    add("-c", "--chunk-size", type=positive, default=10_000_000, help="rows per worker and table")
    add("--groups", type=positive, default=1_000_000, help="of the group-by (1_000_000)")
    arguments = parse_with_common_flags(parser, runs=5)
    if arguments.chunk_size < SCALE * WORKERS:
        fail(f"--chunk-size must be at least {SCALE * WORKERS}")
    for name in arguments.cases:
        if name not in CASES:
            fail(f"{name!r} is not a case; choose from {', '.join(CASES)}")
    return arguments


def enter_venv() -> None:
    """Returns only in the project's own Python, with the pinned peers installed."""
    python = str(VENV / "bin/python")
    if Path(sys.prefix).resolve() != VENV.resolve():
        if not (VENV / "bin/pip").exists():
            output_of([sys.executable, "-m", "venv", str(VENV)])
        os.execv(python, [python, __file__, *sys.argv[1:]])
    output_of([python, "-m", "pip", "install", "--requirement", str(HERE / "requirements.txt")])


def run_gdrt(arguments: argparse.Namespace, case: Case, chunk_size: int) -> Any:
    own_flags = {
        "merge": [f"--frac-match={MATCH_FRACTION}"],
        "groupby": [f"--groups={arguments.groups}"],
    }
    flags = [f"--chunk-size={chunk_size}", *own_flags.get(case.benchmark, [])]
    flags += ["--scramble-keys"] * case.scramble_keys + ["--string-keys"] * case.string_keys
    return run_bench(arguments, case.benchmark, flags)  # which fails on a wrong result


def generate(arguments: argparse.Namespace, case: Case) -> dict[str, Any]:
    from table_data import Shape, groupby_tables, merge_tables, sort_tables

    shape = Shape(arguments.chunk_size, WORKERS, case.scramble_keys, case.string_keys)
    if case.benchmark == "merge":
        return merge_tables(shape, MATCH_FRACTION)
    if case.benchmark == "groupby":
        return groupby_tables(shape, arguments.groups)
    return sort_tables(shape)


def warm_up(peer: "Peer", report: Any) -> None:
    """Also checks that the peer's rows are libgdrt's."""
    from table_data import checksum

    _, result = peer.run()
    if (found := checksum(result)) != report["checksum"]:
        fail(f"{peer.name} gave the checksum {found}, and libgdrt {report['checksum']}")
    if report["benchmark"] == "sort":
        keys = result["key"].to_numpy()
        if (keys[1:] < keys[:-1]).any():
            fail(f"{peer.name} gave rows out of order")


def time_peer(peer: "Peer", report: Any) -> float:
    seconds, result = peer.run()
    if result.num_rows != report["rows_out"]:
        fail(f"{peer.name} gave {result.num_rows} rows, and libgdrt {report['rows_out']}")
    return seconds


def compare(arguments: argparse.Namespace, case: Case) -> Comparison:
    from table_peers import peers_for

    comparison = Comparison()
    peers = peers_for(case.benchmark, generate(arguments, case))
    for _ in range(arguments.rounds):
        small = run_gdrt(arguments, case, arguments.chunk_size // SCALE)
        report = run_gdrt(arguments, case, arguments.chunk_size)
        comparison.small_seconds += small["seconds"]
        comparison.seconds += report["seconds"]
        peaks = report["peak_memory_bytes"]
        comparison.memory_ratios.append([peak / report["input_bytes"] for peak in peaks])
        for peer in peers:
            warm_up(peer, report)
            times = [time_peer(peer, report) for _ in range(arguments.runs)]
            comparison.peer_seconds[peer.name] += times
    return comparison


def print_row(case: str, engine: str, seconds: str, *ratios: str) -> None:
    cells = "".join(f"{ratio:>10}" for ratio in ratios)
    print(f"{case:<19}{engine:<26}{seconds:<23}{cells}".rstrip(), flush=True)


def print_heading(arguments: argparse.Namespace, cpus: list[int]) -> None:
    print(f"{arguments.chunk_size * WORKERS:,} rows per table, on CPUs {cpus}.")
    print(f"Times are the median (and range) of {arguments.rounds} x {arguments.runs} runs.")
    print("Speed-up is a peer's time over libgdrt's, and libgdrt's own is over the fastest peer.")
    print(f"Scaling is libgdrt's time over its time with 1/{SCALE} of the rows.")
    print("Memory is the peak of all libgdrt's ranks over the input, in the job that used most,")
    print("after its first run and after its last.\n")
    print_row("Case", "Engine", "Seconds", "Speed-up", "Scaling", "Memory", "at last")


def print_comparison(name: str, result: Comparison) -> None:
    ours = median(result.seconds)
    memory = max(result.memory_ratios, key=max)
    speed_ups = {peer: median(times) / ours for peer, times in result.peer_seconds.items()}
    print_row(
        name,
        "libgdrt",
        describe(result.seconds, 3),
        f"{min(speed_ups.values()):.2f}x",
        f"{ours / median(result.small_seconds):.1f}x",
        f"{memory[0]:.2f}x",
        f"{memory[-1]:.2f}x",
    )
    for peer, times in result.peer_seconds.items():
        print_row("", peer, describe(times, 3), f"{speed_ups[peer]:.2f}x")


def main() -> None:
    arguments = parse_arguments()
    enter_venv()
    print_heading(arguments, keep_to_two_cores())
    for name in arguments.cases or CASES:
        print_comparison(name, compare(arguments, CASES[name]))


if __name__ == "__main__":
    main()
