"""gdrt-bench's merge, groupby and sort, in turns with DuckDB, Polars and Dask.

All have the same rows, in their own format before the clock starts. Each result is materialised on
the clock, and checked off it.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import TYPE_CHECKING, Any

from .common import WORKERS, Ratio, describe, fail, run_bench

if TYPE_CHECKING:
    from .table_peers import Peer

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
    memory_ratios: list[float] = field(default_factory=list)  # each job's peak over its input
    peer_seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    cold_seconds: dict[str, float] = field(default_factory=dict)  # each engine's very first run


def run_gdrt(arguments: argparse.Namespace, case: Case, chunk_size: int) -> Any:
    own_flags = {
        "merge": [f"--frac-match={MATCH_FRACTION}"],
        "groupby": [f"--groups={arguments.groups}"],
    }
    flags = [f"--chunk-size={chunk_size}", *own_flags.get(case.benchmark, [])]
    flags += ["--scramble-keys"] * case.scramble_keys + ["--string-keys"] * case.string_keys
    return run_bench(arguments, case.benchmark, flags)  # which fails on a wrong result


def generate(arguments: argparse.Namespace, case: Case) -> dict[str, Any]:
    from .table_data import Shape, groupby_tables, merge_tables, sort_tables

    shape = Shape(arguments.chunk_size, WORKERS, case.scramble_keys, case.string_keys)
    if case.benchmark == "merge":
        return merge_tables(shape, MATCH_FRACTION)
    if case.benchmark == "groupby":
        return groupby_tables(shape, arguments.groups)
    return sort_tables(shape)


def warm_up(peer: "Peer", report: Any) -> float:
    """Also checks that the peer's rows are libgdrt's."""
    from .table_data import checksum

    seconds, result = peer.run()
    if (found := checksum(result)) != report["checksum"]:
        fail(f"{peer.name} gave the checksum {found}, and libgdrt {report['checksum']}")
    if report["benchmark"] == "sort":
        keys = result["key"].to_numpy()
        if (keys[1:] < keys[:-1]).any():
            fail(f"{peer.name} gave rows out of order")
    return seconds


def time_peer(peer: "Peer", report: Any) -> float:
    seconds, result = peer.run()
    if result.num_rows != report["rows_out"]:
        fail(f"{peer.name} gave {result.num_rows} rows, and libgdrt {report['rows_out']}")
    return seconds


def take_turn(comparison: Comparison, peer: "Peer", report: Any, runs: int) -> None:
    comparison.cold_seconds.setdefault(peer.name, warm_up(peer, report))
    comparison.peer_seconds[peer.name] += [time_peer(peer, report) for _ in range(runs)]


def measure(arguments: argparse.Namespace, case: Case) -> Comparison:
    from . import dask_peer
    from .table_peers import peers_for

    comparison, tables = Comparison(), generate(arguments, case)
    peers = peers_for(case.benchmark, tables)
    for turn in range(arguments.rounds):
        report = run_gdrt(arguments, case, arguments.chunk_size)
        small = run_gdrt(arguments, case, arguments.chunk_size // SCALE)
        comparison.cold_seconds.setdefault("libgdrt", report["warmup_seconds"][0])
        comparison.small_seconds += small["seconds"]
        comparison.seconds += report["seconds"]
        comparison.memory_ratios.append(max(report["peak_memory_bytes"]) / report["input_bytes"])
        for peer in peers:
            take_turn(comparison, peer, report, arguments.runs)
        if turn == 0 and arguments.dask:  # it is too slow for more
            with dask_peer.cluster() as client:
                take_turn(
                    comparison, dask_peer.DaskTables(client, case.benchmark, tables), report, 2
                )
    return comparison


def compare(arguments: argparse.Namespace, name: str) -> list[Ratio]:
    result = measure(arguments, CASES[name])
    ours = median(result.seconds)
    print(f"\n{name}: {arguments.chunk_size * WORKERS:,} rows per table")
    print(f"  {'':<28}{'Seconds':<26}Cold first run")
    for engine, times in {"libgdrt": result.seconds, **result.peer_seconds}.items():
        print(f"  {engine:<28}{describe(times, 3):<26}{result.cold_seconds[engine]:.3f}")
    scaling, memory = ours / median(result.small_seconds), max(result.memory_ratios)
    print(
        f"  libgdrt takes {scaling:.1f}x its time for 1/{SCALE} of the rows,"
        f" and {memory:.1f}x the input in memory"
    )
    best: dict[str, float] = {}
    for peer, times in result.peer_seconds.items():
        engine = peer.split()[0]
        best[engine] = min(median(times), best.get(engine, float("inf")))
    return [Ratio(name, engine, seconds / ours) for engine, seconds in best.items()]
