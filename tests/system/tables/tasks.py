"""What the suites run on workers. It imports little, since each worker has to."""

import time
from pathlib import Path

import pyarrow as pa


def every_third(batch):
    """The rows whose id is a multiple of 3, as a stream of slices of the input."""
    ids = batch["id"].to_pylist()
    kept = [batch.slice(row, 1) for row, id in enumerate(ids) if id is not None and id % 3 == 0]
    return pa.Table.from_batches(kept, batch.schema)


def with_twice_the_id(batch):
    twice = [None if id is None else 2 * id for id in batch["id"].to_pylist()]
    return batch.append_column("twice", pa.array(twice, pa.int64()))


def once_opened(batch, gate):
    deadline = time.monotonic() + 60
    while not Path(gate).exists():
        assert time.monotonic() < deadline, "the driver waited in a call that should not"
        time.sleep(0.002)
    return batch


def as_given(data):
    return data


def as_sliced(data_and_range):
    """Pickling would drop the offset of a slice made earlier."""
    data, first, count = data_and_range
    return data.slice(first, count)


def queried(sql):
    import duckdb

    return duckdb.connect(config={"threads": 1}).sql(sql)
