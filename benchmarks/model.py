#!/usr/bin/env python3
"""A model of what limits a job of 64, 512 and 4,096 GPUs, with a check of its two measured parts.

The scheduler's cost is fitted to the simulator at 64 and 4,096 workers, and checked at 512. The
merge's costs for a row and for a piece are fitted to real jobs of 8 and 32 ranks, and checked on
64. The speeds of a GPU and of its network are assumptions.
"""

import argparse
import json
import math
import os
import shlex
from pathlib import Path
from statistics import median

from comparison.common import HERE, JOB_ENVIRONMENT, output_of

GPU_COUNTS = (64, 512, 4096)
GPUS_PER_NODE = 4
ROWS, ROW_BYTES = 50_000_000, 16  # for each worker and table
JOIN_ROWS_A_SECOND = 5.5e9
PARTITION_BYTES_A_SECOND = 0.6 * 3e12  # read and written
NETWORK_BYTES_A_SECOND = 25e9  # for each GPU
# Ranks, and rows for each worker and table. Every piece is large enough for a rendezvous.
FITTED_RUNS = ((8, 1_000_000), (32, 100_000))
CHECKED_RUNS = ((64, 100_000), (64, 400_000))


def scheduler_costs(build: Path) -> dict[int, float]:
    """Seconds for a task, on the simulator's costliest workload."""
    line = output_of([str(build / "tests/simulation/scheduler-cost")]).splitlines()[-1]
    costs = dict(zip(GPU_COUNTS, (float(word) / 1e9 for word in line.split()[1:]), strict=True))
    few, some, many = GPU_COUNTS
    guess = costs[few] + (costs[many] - costs[few]) * math.log(some / few, many / few)
    print(
        f"Scheduler, {some} workers: model {guess * 1e9:.0f} ns a task,"
        f" simulator {costs[some] * 1e9:.0f}"
    )
    return costs


def pieces(workers: int) -> int:
    """That each worker receives."""
    return 2 * (workers - 1)


def core_seconds(arguments: argparse.Namespace, ranks: int, rows: int) -> float:
    """Of one merge, for each worker. There are more ranks than cores, so the cores are all busy."""
    bench = [str(arguments.build / "benchmarks/gdrt-bench"), "merge", "--json", "-t", "cpu"]
    command = [
        *shlex.split(arguments.launcher),
        "-n",
        str(ranks),
        *bench,
        "-c",
        str(rows),
        "--runs",
        "9",
    ]
    seconds: float = median(json.loads(output_of(command, os.environ | JOB_ENVIRONMENT))["seconds"])
    return seconds * len(os.sched_getaffinity(0)) / (ranks - 1)


def piece_cost(arguments: argparse.Namespace) -> float:
    (a, b, t), (c, d, u) = (
        (rows, pieces(ranks - 1), core_seconds(arguments, ranks, rows))
        for ranks, rows in FITTED_RUNS
    )
    row, piece = (t * d - b * u) / (a * d - b * c), (a * u - t * c) / (a * d - b * c)
    print(
        f"Merge on host workers: {row * 1e9:.0f} ns for a row of each table,"
        f" {piece * 1e6:.0f} us for a piece"
    )
    for ranks, rows in CHECKED_RUNS:
        guess, real = rows * row + pieces(ranks - 1) * piece, core_seconds(arguments, ranks, rows)
        print(
            f"  {ranks} ranks, {rows:,} rows: model {guess * 1e3:.1f} ms a worker,"
            f" run {real * 1e3:.1f}"
        )
    return piece


def predict(gpus: int, task_cost: float, piece: float) -> dict[str, float]:
    table_bytes = 2 * ROWS * ROW_BYTES
    return {
        "kernels": 2 * ROWS / JOIN_ROWS_A_SECOND + 2 * table_bytes / PARTITION_BYTES_A_SECOND,
        "network": table_bytes * (1 - GPUS_PER_NODE / gpus) / NETWORK_BYTES_A_SECOND,
        "pieces": pieces(gpus) * piece,
        "scheduler": 3 * gpus * task_cost,  # two splits and a join for each
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="with the tests")
    mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
    parser.add_argument("--launcher", default=mpirun, help="for ranks on this machine (mpirun)")
    arguments = parser.parse_args()
    costs, piece = scheduler_costs(arguments.build), piece_cost(arguments)
    print(f"\nModel, in ms: the merge of {ROWS:,} rows for each GPU and table")
    for gpus in GPU_COUNTS:
        parts = predict(gpus, costs[gpus], piece)
        times = ", ".join(f"{name} {seconds * 1e3:.1f}" for name, seconds in parts.items())
        print(f"{gpus:>6} GPUs: {times}; tasks under {gpus * costs[gpus] * 1e3:.2f} starve them")


if __name__ == "__main__":
    main()
