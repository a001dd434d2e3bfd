"""Sums that do not fit, and mistakes whose errors must name the column."""

import gdrt
import pyarrow as pa
import tasks
from oracle import for_each

LEAST, MOST, MOST_UNSIGNED = -(2**63), 2**63 - 1, 2**64 - 1


def check_fails(table, *words, status=gdrt.INVALID):
    """What is made of a failed table fails in the same way."""
    for each in (table, table.repartition(["id"])):
        try:
            each.wait()
        except gdrt.Error as error:
            assert error.status == status, (error.status, error)
            assert all(word in str(error) for word in words), (words, error)
        else:
            raise AssertionError(f"no error with {words}")


def amounts(case, values, type):
    """One group has the values, and another is harmless."""
    ids = [1] * len(values) + [2]
    return case.load(pa.table({"id": ids, "amount": pa.array([*values, 0], type)}))


@for_each([1, 3])
def case_sums_that_overflow(case, n_partitions):
    for values, type in [
        ([MOST, 1], pa.int64()),
        ([LEAST, -1], pa.int64()),
        ([MOST] * 4 + [4], pa.int64()),  # which wraps to 0
        ([MOST_UNSIGNED, 1], pa.uint64()),
    ]:
        twin = amounts(case, values, type).sort(["amount"], None, n_partitions)
        check_fails(
            twin.table.group_by(["id"], [("sum", "amount")]), "amount", status=gdrt.OVERFLOW
        )
        total = twin.table.group_by([], [("sum", "amount")]).select(["amount_sum"], ["id"])
        check_fails(total, "amount", status=gdrt.OVERFLOW)
        twin.group_by(["id"], [("mean", "amount")]).check()


@for_each([1, 3])
def case_sums_that_overflow_only_on_the_way(case, n_partitions):
    for values, type in [
        ([MOST] * 3 + [-MOST] * 2, pa.int64()),
        ([LEAST] * 3 + [MOST] * 2 + [2], pa.int64()),
        ([MOST, MOST, 1], pa.uint64()),
        ([127] * 300, pa.int8()),
    ]:
        twin = amounts(case, values, type).sort(["amount"], None, n_partitions)
        for keys in (["id"], []):
            twin.group_by(keys, [("sum", "amount"), ("mean", "amount")]).check()


def case_a_stream_reports_a_failed_partition(case):
    table = amounts(case, [MOST, 1], pa.int64()).table.group_by(["id"], [("sum", "amount")])
    try:
        table.reader().read_all()
    except OSError as error:
        assert "amount" in str(error), error
    else:
        raise AssertionError("the stream gave rows")


def case_unsupported_types(case):
    for column, word in [
        (pa.array([[1], []]), "list"),
        (pa.array([[1], []], pa.large_list(pa.int8())), "list"),
        (pa.array([[1], [2]], pa.list_(pa.int8(), 1)), "list"),
        (pa.array([{"x": 1}, None]), "struct"),
        (pa.array([[("x", 1)], []], pa.map_(pa.string(), pa.int8())), "map"),
        (pa.RunEndEncodedArray.from_arrays([2], [5]), "run-end"),
        (pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])]), "union"),
        (pa.DictionaryArray.from_arrays([0, 0], pa.array([[1]])), "list"),
    ]:
        batch = pa.record_batch({"id": [1, 2], "odd one": column})
        check_fails(case.rt.table(batch), "'odd one'", word)
        check_fails(case.rt.table(pa.table(batch)), "'odd one'", word)
        check_fails(case.rt.table_from_tasks(tasks.as_given, [batch]), "'odd one'", word)


def case_missing_columns(case):
    table = case.rt.table(pa.table({"id": [1], "name": ["x"]}))
    for result in [
        table.select(["id", "absent"]),
        table.repartition(["absent"]),
        table.repartition_by_range(["id", "absent"]),
        table.sort(["absent"]),
        table.group_by(["absent"], []),
        table.group_by(["id"], [("min", "absent")]),
        table.join(table, ["absent"], right_keys=["id"]),
        table.join(table, ["id"], right_keys=["absent"]),
    ]:
        check_fails(result, "'absent'")


def case_unlike_keys(case):
    for a, b in [
        (pa.int64(), pa.int32()),
        (pa.int64(), pa.uint64()),
        (pa.int64(), pa.float64()),
        (pa.int32(), pa.date32()),
        (pa.string(), pa.binary()),
        (pa.binary(3), pa.binary(4)),
        (pa.timestamp("s"), pa.timestamp("ms")),
        (pa.timestamp("us"), pa.timestamp("us", "UTC")),
        (pa.decimal128(9, 2), pa.decimal128(9, 3)),
    ]:
        left = case.rt.table(pa.table({"id": [1], "ours": pa.nulls(1, a)}))
        right = case.rt.table(pa.table({"id": [1], "theirs": pa.nulls(1, b)}))
        joined = left.join(right, ["id", "ours"], right_keys=["id", "theirs"])
        check_fails(joined, "'ours'", "'theirs'")


def case_time_zones_do_not_make_keys_unlike(case):
    left, right = (
        case.load(pa.table({"k": pa.array(moments, pa.timestamp("us", zone))}))
        for moments, zone in [([1, 2, None], "UTC"), ([2, 3], "Asia/Tokyo")]
    )
    left.join(right, ["k"], "full").check()


def case_operations_that_a_type_lacks(case):
    types = {"text": pa.string(), "price": pa.decimal128(9, 2), "day": pa.date32()}
    types["span"] = pa.month_day_nano_interval()
    table = case.rt.table(pa.table({"id": [1]} | {n: pa.nulls(1, t) for n, t in types.items()}))
    for name in types:
        check_fails(table.group_by(["id"], [("sum", name)]), f"'{name}'")
        check_fails(table.group_by(["id"], [("mean", name)]), f"'{name}'")
    check_fails(table.sort(["span"]), "'span'")
    check_fails(table.group_by(["id"], [("max", "span")]), "'span'")


def case_a_partition_with_other_columns(case):
    batches = [pa.record_batch({"id": [1], "price": [price]}) for price in (1, 1.5)]
    table = case.rt.table_from_tasks(tasks.as_given, batches)
    check_fails(table.sort(["id"]), "'price'")


def case_a_producer_that_fails(case):
    batch = pa.record_batch({"id": [1]})

    def batches():
        yield batch
        raise OSError("the disk is gone")

    reader = pa.RecordBatchReader.from_batches(batch.schema, batches())
    check_fails(case.rt.table(reader), "the disk is gone")
