"""Dask, with two worker processes. It is up only for its turn, since it works when idle."""

import contextlib
import gc
import logging
import time
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import dask
import dask.dataframe
import distributed
import pyarrow

from .common import WORKERS, fail

NAME = f"Dask {dask.__version__}"
# It would take minutes for as many tasks as the others get.
TASKS, ROUND_TRIPS, CHAIN_LENGTH = 2000, 50, 200
# On two workers, these are its fastest settings.
SETTINGS = {"dataframe.shuffle.method": "tasks", "distributed.scheduler.worker-saturation": "inf"}


@contextlib.contextmanager
def cluster() -> Iterator[Any]:
    with (
        dask.config.set(SETTINGS),
        distributed.LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as workers,
        distributed.Client(workers) as client,
    ):
        yield client


def persisted(frame: Any) -> Any:
    frame = frame.persist()
    distributed.wait(frame)
    return frame


class DaskTables:
    name = NAME

    def __init__(self, client: Any, benchmark: str, tables: dict[str, Any]) -> None:
        frames = {name: self._spread(client, table.to_pandas()) for name, table in tables.items()}
        queries: dict[str, Callable[[], Any]] = {
            "merge": lambda: frames["build"].merge(frames["other"], on="key"),
            "groupby": lambda: (
                frames["source"].groupby("key").value.agg(["count", "sum"]).reset_index()
            ),
            "sort": lambda: frames["source"].sort_values("key"),
        }
        self._query = queries[benchmark]
        self._client = client
        self._last_keys: set[Any] = set()

    @staticmethod
    def _spread(client: Any, frame: Any) -> Any:
        rows = -(-len(frame) // WORKERS)
        parts = [
            client.scatter(frame[i * rows : (i + 1) * rows], workers=[worker], hash=False)
            for i, worker in enumerate(client.nthreads())
        ]
        return persisted(dask.dataframe.from_delayed(parts, meta=frame[:0]))

    def _await_forgetting(self) -> None:
        """The same query has the same keys, so a result that is still held would be reused."""
        gc.collect()
        deadline = time.monotonic() + 60
        while self._last_keys & self._client.who_has().keys():
            if time.monotonic() > deadline:
                fail("Dask has not let go of its last result, so the next run cannot be timed")
            time.sleep(0.05)

    def run(self) -> tuple[float, Any]:
        self._await_forgetting()
        start = time.perf_counter()
        result = persisted(self._query())
        seconds = time.perf_counter() - start
        self._last_keys = {future.key for future in distributed.futures_of(result)}
        return seconds, pyarrow.Table.from_pandas(result.compute(), preserve_index=False)


def increment(number: int) -> int:
    return number + 1


def seconds_for(work: Callable[[], int], answer: int) -> float:
    start = time.perf_counter()
    if work() != answer:
        fail("Dask gave a wrong result")
    return time.perf_counter() - start


def time_tasks() -> Any:
    """A report like that of `gdrt-bench tasks`, of one run after a warm-up."""
    with cluster() as client:

        def run_map() -> int:
            return int(client.gather(client.map(increment, range(TASKS), pure=False))[-1])

        def run_chain(length: int) -> int:
            number: Any = 0
            for _ in range(length):
                number = client.submit(increment, number, pure=False)
            return int(number.result())

        run_chain(ROUND_TRIPS)
        trip = median(seconds_for(lambda: run_chain(1), 1) for _ in range(ROUND_TRIPS))
        link = seconds_for(lambda: run_chain(CHAIN_LENGTH), CHAIN_LENGTH) / CHAIN_LENGTH
        rate = TASKS / seconds_for(run_map, TASKS)
    samples = {"tasks_per_s": [rate], "round_trip_us": [trip * 1e6], "chain_us": [link * 1e6]}
    return {"workers": WORKERS, "samples": samples}
