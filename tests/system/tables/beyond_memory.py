"""Tables of several times the workers' budgets. Each case must spill, and stay within them."""

import functools
import os
from dataclasses import replace

import pyarrow as pa
from gdrt import DESCENDING, JOINS, NULLS_FIRST
from oracle import for_each, order_by

# A GPU is emulated, and so takes long over each row: its tables have fewer and wider ones.
ON_GPUS = os.environ["GDRT_DEVICE"] == "cuda"
ROW_BYTES = 400 if ON_GPUS else 100
HOST_BUDGET, DEVICE_BUDGET = (int(os.environ[f"GDRT_{x}_MEMORY"]) for x in ("HOST", "DEVICE"))
BUDGET = DEVICE_BUDGET if ON_GPUS else HOST_BUDGET
KEYS = {"number": "{}", "string": "'key ' || {}"}


class Copied:
    """A table whose batches are copied as they come, since those that are held stay in memory."""

    def __init__(self, table):
        self._table, self.plan = table, table.plan

    def reader(self):
        source, heap = self._table.reader(), pa.default_cpu_memory_manager()
        copies = (batch.copy_to(heap) for batch in source)
        return pa.RecordBatchReader.from_batches(source.schema, copies)


def check(twin):
    replace(twin, table=Copied(twin.table)).check()


def check_sort(table, keys, orders=None, n_partitions=0):
    twin = table.sort(keys, orders, n_partitions)
    replace(twin, table=Copied(twin.table)).check_order(f"{order_by(keys, orders)}, id")


def rows_for(case, budgets=3):
    """That fill each worker's budget so many times."""
    return int(budgets * BUDGET * case.rt.n_workers / ROW_BYTES)


def draw(case, bound):
    """SQL for a seeded number below `bound`, in each row."""
    return f"(hash(id, {case.rng.randrange(1 << 30)}) % {bound})::BIGINT"


def sometimes(case, percent, value, otherwise):
    return f"CASE WHEN {draw(case, 100)} < {percent} THEN {value} ELSE {otherwise} END"


def load(case, rows, key, n_partitions=None, name="k", text=None):
    """`key` and `text` are SQL. All but the id have nulls."""
    text = text or f"id || repeat(chr(97 + id::INT % 26), {draw(case, 2 * (ROW_BYTES - 35))})"
    columns = {
        name: sometimes(case, 3, "NULL", key),
        "flag": sometimes(case, 10, "NULL", f"{draw(case, 2)} = 1"),
        "amount": sometimes(case, 10, "NULL", f"({draw(case, 2000)} - 1000)::INT"),
        "text": sometimes(case, 5, "NULL", text),
    }
    values = ", ".join(f"{value} AS {column}" for column, value in columns.items())
    data = case.db.sql(f"SELECT id, {values} FROM range({rows}) t(id)").to_arrow_table()
    twin = case.load(data, n_partitions)
    twin.table.wait()
    case.spilled_by_loading = spilled(case)
    return twin


def spilled(case):
    workers = case.rt.worker_figures()
    return sum(each.device_spilled if ON_GPUS else each.disk_written for each in workers)


def spills(function):
    @functools.wraps(function)
    def checked(case, *arguments):
        function(case, *arguments)
        assert spilled(case) > case.spilled_by_loading, "the operation spilled nothing"
        workers = case.rt.worker_figures()
        assert HOST_BUDGET > BUDGET or any(worker.disk_written for worker in workers)
        for worker in workers:
            assert worker.host_peak <= HOST_BUDGET, f"{worker.host_peak} bytes of host memory"
            assert worker.device_peak <= DEVICE_BUDGET, f"{worker.device_peak} bytes of the GPU's"

    return checked


def two_tables(case, type="number", n_partitions=None):
    """With keys that repeat, and keys that the other lacks."""
    rows = rows_for(case, 2)
    keys = (KEYS[type].format(f"({first} + {draw(case, rows)})") for first in (0, rows // 4))
    return [load(case, rows, key, n_partitions) for key in keys]


@for_each(JOINS)
@spills
def case_join(case, how):
    left, right = two_tables(case, case.rng.choice(list(KEYS)))
    check(left.join(right, ["k"], how, "shuffle"))


@spills
def case_join_on_several_columns(case):
    left, right = two_tables(case, "string")
    check(left.join(right, ["flag", "k"], "full"))


@for_each(["inner", "left", "anti"], [0.05, 1.5])
@spills
def case_broadcast_join(case, how, budgets):
    """The table that is sent may itself pass the budget."""
    rows = int(budgets * BUDGET / ROW_BYTES)
    large, small = (load(case, count, draw(case, 2 * rows)) for count in (rows_for(case, 2), rows))
    if how == "inner":
        check(small.join(large, ["k"], how, "broadcast_left"))
    else:
        check(large.join(small, ["k"], how, "broadcast_right"))


@for_each(KEYS)
@spills
def case_group_by_with_more_groups_than_fit(case, type):
    rows = rows_for(case)
    table = load(case, rows, KEYS[type].format(draw(case, rows)))
    aggregates = [("count", None), ("count", "flag"), ("sum", "amount"), ("max", "text")]
    check(table.group_by(["k"], aggregates, case.some_partitions()))


def case_group_by_with_few_groups(case):
    """It needs so little memory that it may well spill nothing more."""
    table = load(case, rows_for(case), draw(case, 50))
    aggregates = [("count", None), ("mean", "amount"), ("min", "text"), ("max", "flag")]
    check(table.group_by(["k", "flag"], aggregates))
    check(table.group_by([], aggregates))
    assert spilled(case) > 0


@spills
def case_distinct_rows(case):
    check(load(case, rows_for(case), draw(case, 3)).group_by(["text", "k"], []))


@for_each(KEYS)
@spills
def case_sort(case, type):
    rows = rows_for(case)
    table = load(case, rows, KEYS[type].format(draw(case, rows // 20)))
    check_sort(table, ["k"], [case.rng.randrange(4)], case.some_partitions())


@spills
def case_sort_by_several_columns(case):
    table = load(case, rows_for(case), draw(case, 3))
    check_sort(table, ["flag", "k", "amount"], [NULLS_FIRST, DESCENDING, 0])


@for_each(["7", "'seven'", "NULL::INT", "id", "-id", "id % 2"])
@spills
def case_sort_of_keys_that_are_equal_or_in_order(case, key):
    check_sort(load(case, rows_for(case), key), ["k"])


def keys_by_partition(twin):
    """Null counts as the greatest."""
    narrow = twin.select(["k"]).table
    return [
        {float("inf") if key is None else key for key in narrow.partition(i)["k"].to_pylist()}
        for i in range(narrow.n_partitions)
    ]


@spills
def case_repartition_by_hash(case):
    result = load(case, rows_for(case), draw(case, 5000)).repartition(["k"], 5)
    check(result)
    keys = keys_by_partition(result)
    assert sum(map(len, keys)) == len(set().union(*keys)), "equal keys are apart"


@spills
def case_repartition_by_range(case):
    result = load(case, rows_for(case), draw(case, 5000)).repartition_by_range(["k"], 5)
    keys = keys_by_partition(result)
    assert all(max(keys[i]) < min(keys[i + 1]) for i in range(4))
    places = " + ".join(f"(k IS NULL OR k > {max(part)})::INT" for part in keys[:-1])
    replace(result, table=Copied(result.table)).check_order(f"{places}, id")


@spills
def case_select(case):
    table = load(case, rows_for(case), draw(case, 1000))
    some = table.select(["text", "flag", "id", "text"], ["a", "flag", "id", "b"])
    check_sort(some.select(["b", "id", "flag"]), ["flag"])
    check(some)


@spills
def case_everything_in_one_partition(case):
    left, right = two_tables(case, n_partitions=1)
    check(left.join(right, ["k"], "full", n_partitions=1))
    check(left.group_by(["k"], [("min", "text")], 1))
    check_sort(right, ["k"], None, 1)


@spills
def case_257_partitions(case):
    left, right = two_tables(case)
    joined = left.join(right, ["k"], "left", "shuffle", n_partitions=257)
    check(joined.group_by(["amount", "flag"], [("count", None), ("max", "text_right")], 3))
    check_sort(left, ["k"], None, 257)


@spills
def case_pieces_so_small_that_they_travel_inline(case):
    """A GPU's never do, and its partial groups would fit: there they are merely small."""
    if ON_GPUS:
        check_sort(load(case, rows_for(case), draw(case, 1 << 30)), ["k"], None, 40)
    else:
        table = load(case, rows_for(case), draw(case, 1 << 30), text="'short'")
        check(table.group_by(["k"], [("count", None)], 400))


@spills
def case_an_output_far_larger_than_its_input(case):
    rows = rows_for(case, 0.1)
    left, right = (load(case, rows, draw(case, rows // 40)) for _ in range(2))
    check(left.join(right, ["k"], "inner", "shuffle"))


@for_each(["left", "right"])
@spills
def case_most_rows_have_one_key(case, side):
    """The key's name is in the warning that this should bring."""
    key, rows = f"hot_{side}", max(rows_for(case), 14_000)
    large = load(case, rows, sometimes(case, 93, 7, draw(case, 2000)), name=key)
    small = load(case, 2000, "id + 5", name=key, text="'other'")
    left, right = (large, small) if side == "left" else (small, large)
    check(left.join(right, [key], "full", "shuffle", n_partitions=4))


@for_each(["full", "semi", "anti"])
@spills
def case_a_hot_key_on_both_sides(case, how):
    """On one side its rows pass the budget, and where the join only tests them, on both."""
    rows = int(2 * BUDGET / ROW_BYTES)
    left = load(case, rows, sometimes(case, 80, 7, draw(case, rows)))
    hot = "id < 4" if how == "full" else "id % 5 > 0"
    right = load(case, rows, f"CASE WHEN {hot} THEN 7 ELSE id END")
    check(left.join(right, ["k"], how, "shuffle"))
    if how == "full":
        check(right.join(left, ["k"], how, "shuffle"))


@spills
def case_a_hot_key_with_wide_rows_on_both_sides(case):
    """Neither side's rows of that key fit in a step."""
    wide = f"id || repeat('x', {BUDGET // 64})"
    left, right = (load(case, 24, sometimes(case, 80, 7, "id"), text=wide) for _ in range(2))
    check(left.join(right, ["k"], "full", "shuffle"))


@spills
def case_mostly_null_keys(case):
    rows = rows_for(case, 2)
    left, right = (load(case, rows, sometimes(case, 90, "NULL", draw(case, 9000))) for _ in "lr")
    check(left.join(right, ["k"], "full", "shuffle"))
    check(left.group_by(["k"], [("count", None), ("max", "text")]))


@spills
def case_a_few_huge_strings(case):
    """They lie together, so that rows of the mean size tell nothing about them."""
    huge = f"id || repeat('x', {BUDGET // 12})"
    text = f"CASE WHEN id BETWEEN 1000 AND 1029 THEN {huge} ELSE id::TEXT END"
    table = load(case, 6000, draw(case, 3000), text=text)
    other = load(case, 3000, "id", text="'other'")
    check(table.join(other, ["k"], "left", "shuffle"))
    check(table.group_by(["k"], [("max", "text")]))
    check_sort(table, ["text"])


@spills
def case_several_operations_at_once(case):
    left, right = two_tables(case)
    joined = left.join(right, ["k"], "inner", "shuffle")
    grouped = right.group_by(["k"], [("max", "text"), ("count", None)])
    rejoined = joined.join(grouped, ["k"], "left")
    check_sort(left, ["amount"])
    check(rejoined)


@spills
def case_sort_by_huge_keys(case):
    """Memory does not hold a splitter for each step."""
    text = f"(id * 37 % 40) || repeat('x', {BUDGET // 8})"
    check_sort(load(case, 40, "id", 2, text=text), ["text"], None, 2)


@spills
def case_narrow_rows_in_257_partitions(case):
    """A step's share of each partition is a few hundred bytes, which its receiver fetches."""
    check(load(case, BUDGET // 4, "0", text="''").select(["id"]).repartition(["id"], 257))
