"""Tables in which most rows have one key. Each key's name tells which warnings it should bring."""

import os

import pyarrow as pa

ROWS, KEYS = 120_000, 2000


def tables(case, key, hot_share, type):
    rng = case.rng
    keys = [7 if rng.random() < hot_share else rng.randrange(KEYS) for _ in range(ROWS)]
    large = pa.table({"id": range(ROWS), key: pa.array(keys).cast(type)})
    small = pa.table({"id": range(KEYS), key: pa.array(range(5, KEYS + 5)).cast(type)})
    return case.load(large, 0), case.load(small, 0)


def check_budget(case):
    assert 0 < case.rt.peak_bytes() <= int(os.environ["GDRT_HOST_MEMORY"])


def case_join_with_a_skewed_left_table(case):
    large, small = tables(case, "hot_left", 0.9, pa.int64())
    large.join(small, ["hot_left"], "inner", "shuffle").check()
    check_budget(case)


def case_join_with_a_skewed_right_table(case):
    large, small = tables(case, "hot_right", 0.9, pa.string())
    small.join(large, ["hot_right"], "full").check()
    check_budget(case)


def case_repartition(case):
    large, _ = tables(case, "hot_repartitioned", 0.9, pa.int64())
    large.repartition(["hot_repartitioned"]).check()
    check_budget(case)


def case_operations_that_skew_does_not_hurt(case):
    large, small = tables(case, "harmless", 0.9, pa.int64())
    large.join(small, ["harmless"]).check()
    large.group_by(["harmless"], [("count", None), ("sum", "id")]).check()
    ordered = large.sort(["harmless"]).check_order("harmless, id")
    largest = max(batch.num_rows for batch in ordered.table.partitions())
    assert largest < 1.2 * ROWS / case.rt.n_workers
    check_budget(case)


def case_even_keys(case):
    large, small = tables(case, "even", 0, pa.int64())
    large.join(small, ["even"], "inner", "shuffle").check()
    large.repartition_by_range(["even"]).check()
    check_budget(case)
