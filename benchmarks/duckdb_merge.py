"""DuckDB's side of compare-duckdb: the tables that merge/data.h describes, joined and checked."""

import sys
import time
from typing import NamedTuple

# These two are installed when compare-duckdb first runs, which can be after the linters have.
import duckdb  # type: ignore[import-not-found, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]
from numpy.typing import NDArray  # type: ignore[import-not-found, unused-ignore]

VERSION: str = duckdb.__version__
SEED = 1
JOIN = """
    create temp table result as
    select build.key, build.payload as build_payload, other.payload as other_payload
    from build join other using (key)
"""


class Digest(NamedTuple):
    rows: int
    checksum: int


def mix(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """The bijection with which gdrt-bench scrambles keys."""
    x = values.astype(np.uint64)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ x >> np.uint64(31), np.int64)


def digest(*columns: NDArray[np.int64]) -> Digest:
    """Depends on whole rows, and not on their order."""
    hashes: NDArray[np.int64] = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        hashes = mix(hashes + column)
    return Digest(len(hashes), int(hashes.sum()))


def other_keys(
    rng: np.random.Generator, chunk: int, rows: int, chunks: int, fraction: float
) -> NDArray[np.int64]:
    window = rows // chunks
    matches = max(int(window * fraction), 1)
    drawn = [i * rows + chunk * window + rng.permutation(window)[:matches] for i in range(chunks)]
    unmatched = (chunks + chunk) * rows + np.arange(rows - chunks * matches)
    return rng.permutation(np.concatenate([*drawn, unmatched]))


class DuckdbMerge:
    """Has one thread for each chunk."""

    def __init__(self, rows: int, chunks: int, fraction: float, scramble_keys: bool) -> None:
        self._database = duckdb.connect(
            config={
                "threads": chunks,
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
            }
        )
        self._database.execute("set enable_progress_bar = false")
        rng = np.random.default_rng(SEED)
        stored = mix if scramble_keys else np.asarray

        payload_of_key = np.concatenate([rng.permutation(rows) for _ in range(chunks)])
        keys = rng.permutation(rows * chunks)
        self._load("build", stored(keys), payload_of_key[keys])

        keys = np.concatenate([other_keys(rng, j, rows, chunks, fraction) for j in range(chunks)])
        payloads = np.concatenate([rng.permutation(rows) for _ in range(chunks)])
        self._load("other", stored(keys), payloads)

        matched = keys < rows * chunks
        self.expected = digest(
            stored(keys[matched]), payload_of_key[keys[matched]], payloads[matched]
        )

    def _load(self, name: str, keys: NDArray[np.int64], payloads: NDArray[np.int64]) -> None:
        self._database.register("source", {"key": keys, "payload": payloads})
        self._database.execute(f"create table {name} as select * from source")
        self._database.unregister("source")

    def time_join(self) -> float:
        start = time.perf_counter()
        self._database.execute(JOIN)
        seconds = time.perf_counter() - start
        columns = self._database.execute("select * from result").fetchnumpy()
        found = digest(*(np.asarray(column) for column in columns.values()))
        if found != self.expected:
            sys.exit(f"compare-duckdb: DuckDB's join gave {found}, not {self.expected}")
        self._database.execute("drop table result")
        return seconds

    def close(self) -> None:
        self._database.close()
