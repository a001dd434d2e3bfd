"""The shuffle and the exchange, which gdrt-bench itself runs in turns with MPI_Alltoallv."""

import argparse
from statistics import median

from .common import WORKERS, Ratio, describe, run_job

CASES = ("shuffle", "exchange")
SIZE = "256MiB"


def compare(arguments: argparse.Namespace, name: str) -> list[Ratio]:
    is_shuffle = name == "shuffle"
    bench = str(arguments.build / "benchmarks/gdrt-bench")
    command = [bench, name, "--json", "-t", "cpu", "--bytes", SIZE, "--compare-mpi"]
    command += ["--runs", str(arguments.runs)]
    reports = [run_job(command, WORKERS + is_shuffle) for _ in range(arguments.rounds)]
    # A shuffle does not copy a worker's own piece, so MPI is spared that too.
    peer_key = "mpi_alltoallv_remote_seconds" if is_shuffle else "mpi_alltoallv_seconds"
    ours, peers = (
        [1e3 * each for report in reports for each in report[key]] for key in ("seconds", peer_key)
    )
    print(f"\n{name}: {SIZE} for each rank")
    print(f"  libgdrt {describe(ours, 1, ' ms')}; MPI_Alltoallv {describe(peers, 1, ' ms')}")
    return [Ratio(f"{name} of {SIZE}", "MPI_Alltoallv", median(peers) / median(ours))]
