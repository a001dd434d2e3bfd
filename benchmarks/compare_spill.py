#!/usr/bin/env python3
"""Runs gdrt-bench on two host workers in memory, in turns with the same job on a small budget.

The input is four times the workers' total budget, so most of it is spilled, to GDRT_SCRATCH_DIR.
The times compare while the page cache can hold the spill files. Every run is checked.
"""

import argparse
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from comparison.common import (
    WORKERS,
    describe,
    fail,
    keep_to_two_cores,
    parse_with_common_flags,
    positive,
    run_bench,
)

MIB = 1 << 20
INPUT_OVER_BUDGET = 4
MOST_SLOW_DOWN = 4
ALLOWANCE = 64 * MIB  # beside the budget, for the program, MPI and UCX


@dataclass(frozen=True)
class Case:
    benchmark: str
    row_bytes: int  # of input, for each of --chunk-size
    flags: tuple[str, ...] = ()


CASES = {
    "merge": Case("merge", 2 * 16),
    "merge-scrambled": Case("merge", 2 * 16, ("--scramble-keys",)),
    "merge-strings": Case("merge", 2 * 34, ("--string-keys",)),
    "groupby": Case("groupby", 16),
    "groupby-distinct": Case("groupby", 16, ("--groups=1_000_000_000_000",)),
    "sort": Case("sort", 16),
}


@dataclass
class Comparison:
    """The report of each job."""

    in_memory: list[Any] = field(default_factory=list)
    spilling: list[Any] = field(default_factory=list)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (merge)")
    add("--budget", type=positive, default=128, metavar="MIB", help="each worker's, in MiB (128)")
    arguments = parse_with_common_flags(parser, runs=3)
    for name in arguments.cases:
        if name not in CASES:
            fail(f"{name!r} is not a case; choose from {', '.join(CASES)}")
    return arguments


def compare(arguments: argparse.Namespace, case: Case) -> Comparison:
    budget = arguments.budget * MIB
    rows = -(-INPUT_OVER_BUDGET * budget // case.row_bytes)
    flags = [f"--chunk-size={rows}", *case.flags]
    comparison = Comparison()
    for _ in range(arguments.rounds):
        in_memory = run_bench(arguments, case.benchmark, flags)
        if in_memory["spilled_bytes"]:
            fail("the job spilled without a small budget; lower --budget or raise GDRT_HOST_MEMORY")
        spilling = run_bench(arguments, case.benchmark, [*flags, f"--host-memory-limit={budget}"])
        comparison.in_memory.append(in_memory)
        comparison.spilling.append(spilling)
    return comparison


def samples_of(reports: list[Any], key: str) -> list[float]:
    return [sample for report in reports for sample in report[key]]


def most_of(reports: list[Any], worker: int, key: str) -> int:
    return max(int(report["placement"][worker][key]) for report in reports)


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.1f} MiB"


def verdict(is_met: bool, target: str) -> str:
    return f"(target: at most {target}; {'met' if is_met else 'MISSED'})"


def print_row(label: str, text: str) -> None:
    print(f"  {label:<20}{text}", flush=True)


def print_heading(arguments: argparse.Namespace, cpus: list[int]) -> None:
    print(f"{WORKERS} workers with a budget of {arguments.budget} MiB each, on CPUs {cpus}.")
    print(f"Times are the median (and range) of {arguments.rounds} x {arguments.runs} runs.")
    print("Peaks are the highest of any job on that budget, generating and checking included.")


def print_worker(reports: list[Any], worker: int) -> None:
    resident = most_of(reports, worker, "process_peak_bytes")
    most = most_of(reports, worker, "host_budget_bytes") + ALLOWANCE
    pool = most_of(reports, worker, "host_peak_bytes")
    print_row(
        f"Worker {worker}'s peak",
        f"{mebibytes(resident)} resident {verdict(resident <= most, mebibytes(most))}, "
        f"{mebibytes(pool)} in the pool",
    )


def print_comparison(name: str, result: Comparison) -> None:
    in_memory = samples_of(result.in_memory, "seconds")
    spilling = samples_of(result.spilling, "seconds")
    ratio = median(spilling) / median(in_memory)
    input_bytes = result.spilling[0]["input_bytes"]
    spilled = median(samples_of(result.spilling, "run_spilled_bytes"))
    print(f"\n{name}, of {mebibytes(input_bytes)}")
    print_row("In memory", describe(in_memory, 3, " s"))
    print_row("On the budget", describe(spilling, 3, " s"))
    print_row("Slow-down", f"{ratio:.2f}x {verdict(ratio <= MOST_SLOW_DOWN, f'{MOST_SLOW_DOWN}x')}")
    print_row("Spilled in a run", f"{mebibytes(spilled)}, {spilled / input_bytes:.2f}x the input")
    for worker in range(WORKERS):
        print_worker(result.spilling, worker)


def main() -> None:
    arguments = parse_arguments()
    print_heading(arguments, keep_to_two_cores())
    for name in arguments.cases or ["merge"]:
        print_comparison(name, compare(arguments, CASES[name]))


if __name__ == "__main__":
    main()
