"""The peers for tables. Each holds its input in its own format before the clock starts."""

import os
import time
from collections.abc import Callable
from typing import Any, Protocol

import duckdb

from .common import WORKERS

QUERIES = {
    "merge": """
        select build.key, build.payload as build_payload, other.payload as other_payload
        from build join other using (key)
    """,
    "groupby": "select key, count(*) as n, sum(value)::bigint as total from source group by key",
    "sort": "select key, value from source order by key",
}


class Peer(Protocol):
    name: str

    def run(self) -> tuple[float, Any]:
        """The seconds until the whole result is in memory, and the result as an Arrow table."""


class DuckdbToTable:
    name = f"DuckDB {duckdb.__version__}, to a table"

    def __init__(self, database: Any, query: str) -> None:
        self._database, self._query = database, query

    def run(self) -> tuple[float, Any]:
        start = time.perf_counter()
        self._database.execute(f"create temp table result as {self._query}")
        seconds = time.perf_counter() - start
        result = self._database.sql("select * from result").to_arrow_table()
        self._database.execute("drop table result")
        return seconds, result


class DuckdbToArrow(DuckdbToTable):
    name = f"DuckDB {duckdb.__version__}, to Arrow"

    def run(self) -> tuple[float, Any]:
        start = time.perf_counter()
        result = self._database.sql(self._query).to_arrow_table()
        return time.perf_counter() - start, result


class Polars:
    def __init__(self, benchmark: str, tables: dict[str, Any]) -> None:
        os.environ["POLARS_MAX_THREADS"] = str(WORKERS)  # read on import
        import polars

        self.name = f"Polars {polars.__version__}"
        frames = {name: polars.DataFrame(table).rechunk() for name, table in tables.items()}
        folds = [polars.len().cast(polars.Int64), polars.col("value").sum()]
        queries: dict[str, Callable[[], Any]] = {
            "merge": lambda: frames["build"].join(frames["other"], on="key"),
            "groupby": lambda: frames["source"].group_by("key").agg(folds),
            "sort": lambda: frames["source"].sort("key"),
        }
        self._query = queries[benchmark]

    def run(self) -> tuple[float, Any]:
        import polars

        start = time.perf_counter()
        result = self._query()
        return time.perf_counter() - start, result.to_arrow(
            compat_level=polars.CompatLevel.oldest()
        )


def load_duckdb(tables: dict[str, Any], keep_order: bool) -> Any:
    database = duckdb.connect(config={"threads": WORKERS, "autoinstall_known_extensions": False})
    database.execute("set enable_progress_bar = false")
    for name, table in tables.items():
        database.register("incoming", table)
        database.execute(f"create table {name} as select * from incoming")
        database.unregister("incoming")
    database.execute(f"set preserve_insertion_order = {keep_order}")
    return database


def peers_for(benchmark: str, tables: dict[str, Any]) -> list[Peer]:
    """Which way of keeping DuckDB's result is faster depends on the query, so both are timed."""
    database, query = load_duckdb(tables, keep_order=benchmark == "sort"), QUERIES[benchmark]
    return [
        DuckdbToTable(database, query),
        DuckdbToArrow(database, query),
        Polars(benchmark, tables),
    ]
