"""The forms in which Arrow data comes, on the driver and in tasks."""

import gc
import itertools

import pyarrow as pa
import tasks
from oracle import for_duckdb, for_each
from samples import INTEGERS, TYPES, Pool, pools_of, random_table

PLACES = ["driver", "task"]
PORTABLE = TYPES[:-3]  # pyarrow cannot pickle every interval


def load(case, place, data):
    if place == "driver":
        return case.rt.table(data, case.some_partitions())
    return case.rt.table_from_tasks(tasks.as_given, [data])


def check_usable(twin, key):
    """It must come back as it went in, and the kernels must be able to read it."""
    twin.check_order("id")
    twin.sort([key], None, 2).check_order(f"{key} NULLS LAST, id")
    twin.join(twin.group_by([key], [("count", None)]), [key], "left").check()


@for_each([1, 7, 8, 13, 67])
def case_slices(case, first):
    whole = random_table(case.rng, 150, pools_of(case.rng, "v", TYPES))
    rows = whole.slice(first, 61)
    case.twin(case.rt.table(rows.to_batches()[0], 3), rows).check_order("id")
    twin = case.twin(case.rt.table(rows, 1), rows)
    twin.repartition(["v0"], 2).check()


def case_slices_in_tasks(case):
    whole = random_table(case.rng, 100, pools_of(case.rng, "v", PORTABLE))
    cuts = itertools.pairwise([3, 4, 4, 21, 40, 99])
    ranges = [(whole.to_batches()[0], first, end - first) for first, end in cuts]
    table = case.rt.table_from_tasks(tasks.as_sliced, ranges)
    check_usable(case.twin(table, whole.slice(3, 96)), "v13")


def case_a_sliced_struct_of_sliced_columns(case):
    whole = random_table(case.rng, 100, pools_of(case.rng, "v", TYPES))
    struct = whole.slice(3).to_batches()[0].to_struct_array().slice(6, 77)
    case.twin(case.rt.table(struct, 2), whole.slice(9, 77)).check_order("id")


def case_buffers_that_are_not_aligned(case):
    types = [pa.int64(), pa.string(), pa.int16(), pa.decimal128(38, 10), pa.float64()]
    rows = random_table(case.rng, 80, pools_of(case.rng, "v", types))
    rows = rows.append_column("large", rows["v1"].cast(pa.large_string()))
    columns = [
        pa.Array.from_buffers(
            column.type,
            len(column),
            [b and pa.py_buffer(b"." + b.to_pybytes())[1:] for b in column.chunk(0).buffers()],
        )
        for column in rows.columns
    ]
    check_usable(case.twin(load(case, "driver", pa.table(columns, rows.column_names)), rows), "v0")


@for_each(PLACES)
def case_chunks_and_empty_batches(case, place):
    """Only some of the batches have validity bitmaps."""
    rng, pools = case.rng, pools_of(case.rng, "v", PORTABLE)
    with_nulls, without = (
        random_table(rng, 120, pools, share).to_batches()[0] for share in (0.3, 0)
    )
    cuts = itertools.pairwise([0, 0, 1, 10, 10, 10, 43, 64, 117, 120, 120])
    batches = [(with_nulls, without)[i % 3 == 0][a:b] for i, (a, b) in enumerate(cuts)]
    rows = pa.Table.from_batches(batches)
    given = pa.RecordBatchReader.from_batches(rows.schema, batches) if place == "driver" else rows
    check_usable(case.twin(load(case, place, given), rows), "v13")


@for_each(PLACES)
def case_no_rows(case, place):
    rows = random_table(case.rng, 0, pools_of(case.rng, "v", PORTABLE))
    no_batches = pa.Table.from_batches([], rows.schema)
    empty_batch = pa.RecordBatch.from_pylist([], rows.schema)
    for given in (no_batches, empty_batch):
        twin = case.twin(load(case, place, given), rows)
        check_usable(twin, "v13")
        assert all(batch.schema == twin.schema for batch in twin.table.partitions())


@for_each(PLACES, ["large_string", "string_view", "large_binary", "binary_view"])
def case_other_layouts_of_strings(case, place, layout):
    pool = Pool.of(case.rng, pa.string() if "string" in layout else pa.binary())
    rows = random_table(case.rng, 200, {"k": pool})
    # Views that were put together point into several buffers.
    halves = [half.chunk(0).cast(layout) for half in (rows["k"][:90], rows["k"][90:])]
    given = rows.set_column(1, "k", pa.concat_arrays(halves))
    twin = case.twin(load(case, place, given.slice(5)), rows.slice(5))
    check_usable(twin, "k")
    twin.join(case.load(random_table(case.rng, 30, {"k": pool})), ["k"], "full").check()


def encoded_batch(rng, pool, index_type, value_type, first_id):
    """Its dictionary is its own, is sliced, and has nulls, duplicates and unused entries."""
    entries = random_table(rng, 23, {"k": pool}, rng.choice([0, 0.2]))["k"].chunk(0)
    picks = Pool(index_type, pa.array(range(20), index_type)).draw(rng, 43, rng.choice([0, 0.2]))
    encoded = pa.DictionaryArray.from_arrays(picks, entries.cast(value_type)[3:])
    ids = pa.array(range(first_id, first_id + 43))
    return [pa.record_batch({"id": ids, "k": k})[3:] for k in (encoded, entries[3:].take(picks))]


@for_each(
    PLACES,
    [pa.string(), pa.string_view(), pa.large_binary(), pa.float64(), pa.bool_(), pa.binary(3)],
)
def case_dictionaries(case, place, type):
    plain = {pa.string_view(): pa.string(), pa.large_binary(): pa.binary()}.get(type, type)
    pool, index_type = Pool.of(case.rng, plain), case.rng.choice(INTEGERS)
    pairs = [encoded_batch(case.rng, pool, index_type, type, 100 * i) for i in range(4)]
    given, rows = (pa.Table.from_batches(batches) for batches in zip(*pairs, strict=True))
    twin = case.twin(load(case, place, given), rows)
    check_usable(twin, "k")
    twin.join(case.load(random_table(case.rng, 30, {"k": pool})), ["k"], "full").check()


def case_dictionaries_with_nothing_in_them(case):
    picks = pa.array([None] * 9, pa.int8())
    for type in (pa.string(), pa.int64(), pa.null()):
        encoded = pa.DictionaryArray.from_arrays(picks, pa.array([], type))
        given, rows = (pa.table({"id": range(9), "k": k}) for k in (encoded, pa.nulls(9, type)))
        check_usable(case.twin(load(case, "driver", given), rows), "k")


QUERY = """
    SELECT i AS id, nullif(i % 11, 3)::TINYINT AS small, i % 3 = 0 AS flag, i / 7 AS ratio,
           CASE WHEN i % 5 > 0 THEN repeat('ab', i % 9) || i % 13 END AS text,
           ('x' || i % 4)::BLOB AS bytes, DATE '2020-02-27' + (i % 50)::INT AS date,
           make_timestamp(i * 1234567) AS moment, (i / 4)::DECIMAL(12, 2) AS price,
           ['low', 'high', NULL][i % 3 + 1]::ENUM('low', 'high') AS level
    FROM range({}, {}) t(i)"""


def rows_of_query(case, first, end):
    rows = case.db.sql(QUERY.format(first, end)).to_arrow_table()
    return rows.set_column(9, "level", rows["level"].cast(pa.string()))


@for_each(
    [
        "arrow_large_buffer_size = false",
        "arrow_large_buffer_size = true",
        "produce_arrow_string_view = true",
    ]
)
def case_duckdb_produces(case, setting):
    with case.db.cursor() as producer:
        producer.execute(f"SET arrow_output_version = '1.4'; SET {setting}")
        try:
            table = case.rt.table(producer.sql(QUERY.format(0, 2500)))
        finally:
            producer.execute(f"RESET arrow_output_version; RESET {setting.split()[0]}")
    rows = rows_of_query(case, 0, 2500)
    rows = rows.set_column(8, "price", rows["price"].cast(table.reader().schema.field(8).type))
    check_usable(case.twin(table, rows), "text")


def case_duckdb_produces_in_tasks(case):
    queries = [QUERY.format(*ends) for ends in itertools.pairwise([0, 100, 100, 250])]
    table = case.rt.table_from_tasks(tasks.queried, queries)
    check_usable(case.twin(table, rows_of_query(case, 0, 250)), "level")


def case_duckdb_consumes(case):
    rows = for_duckdb(random_table(case.rng, 200, pools_of(case.rng, "v", TYPES)))
    twin = case.load(rows).repartition(["v0"], 5)
    case.db.register("stream", twin.table.reader())
    case.db.execute("CREATE OR REPLACE TABLE ours AS FROM stream")
    for a, b in itertools.permutations(["FROM ours", twin.sql]):
        assert not case.db.execute(f"({a}) EXCEPT ALL ({b})").fetchall()


def case_a_table_reads_another(case):
    twin = case.load(random_table(case.rng, 200, pools_of(case.rng, "v", TYPES)), 5)
    rows = twin.table.reader().read_all()
    again = case.twin(case.rt.table(twin.table.reader(), 3), rows)
    del twin, rows
    gc.collect()
    again.check_order("id")
