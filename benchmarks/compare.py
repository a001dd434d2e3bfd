#!/usr/bin/env python3
"""Runs libgdrt in turns with Dask, DuckDB, Polars, StarPU, a bare MPI loop and MPI_Alltoallv.

Each has two workers on the same two cores, and every result is checked. It prints the figures and
the speed-ups. The peers are installed into .venv, and StarPU with apt.
"""

import argparse
import os
import sys
from pathlib import Path

from comparison import chart, monitoring, tables, tasks, transfers
from comparison.common import (
    HERE,
    WORKERS,
    Ratio,
    fail,
    keep_to_two_cores,
    output_of,
    parse_with_common_flags,
    positive,
)

VENV = HERE.parent / ".venv"
CASES = [*tables.CASES, "tasks", *transfers.CASES, "monitoring"]
USUAL_CASES = ["merge", "merge-scrambled", "groupby", "sort", "tasks", *transfers.CASES]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} ({' '.join(USUAL_CASES)})")
    add("--chart", type=Path, metavar="FILE", help="draw the speed-ups there, as SVG")
    add("--no-dask", dest="dask", action="store_false", help="leave out the slowest peer")
    add("-c", "--chunk-size", type=positive, default=10_000_000, help="rows per worker and table")
    add("--groups", type=positive, default=1_000_000, help="of the group-by (1_000_000)")
    add("-n", "--tasks", type=positive, default=200_000, help="empty tasks in a run (200_000)")
    add("--chain-length", type=positive, default=50_000, help="tasks in the chain (50_000)")
    arguments = parse_with_common_flags(parser, runs=5)
    if arguments.chunk_size < tables.SCALE * WORKERS:
        fail(f"--chunk-size must be at least {tables.SCALE * WORKERS}")
    if arguments.chart and not arguments.chart.parent.is_dir():
        fail(f"--chart: there is no folder {arguments.chart.parent}")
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


def compare(arguments: argparse.Namespace, case: str) -> list[Ratio]:
    if case == "monitoring":
        return monitoring.compare(arguments)
    if case == "tasks":
        return tasks.compare(arguments)
    return (tables.compare if case in tables.CASES else transfers.compare)(arguments, case)


def main() -> None:
    arguments = parse_arguments()
    cases = arguments.cases or USUAL_CASES
    enter_venv()
    if "tasks" in cases:
        tasks.prepare(arguments)
    print(f"{WORKERS} workers on CPUs {keep_to_two_cores()}.")
    print(f"Figures are the median (and range) of {arguments.rounds} x {arguments.runs} runs.")
    ratios = [ratio for case in cases for ratio in compare(arguments, case)]
    if not ratios:
        return
    print("\nSpeed-ups, over each peer at its best; above 1, libgdrt is faster")
    for ratio in ratios:
        print(f"  {ratio.workload:<28}{ratio.peer:<16}{chart.times_text(ratio.speed_up):>8}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(ratios))


if __name__ == "__main__":
    main()
