"""Chains of operations, whose plans skip shuffles or choose a broadcast."""

import pyarrow as pa
from gdrt import JOINS
from operations import plans_for
from oracle import for_each
from samples import ORDERED, Pool, pools_of, random_table

TOTALS = [("count", None), ("sum", "id")]
KEY_TYPES = [pa.int64(), pa.string(), pa.float64(), pa.int8()]


def pair(case, left_rows=120, right_rows=50, n_partitions=None):
    """Two tables with the keys k0 and k1."""
    rng = case.rng
    keys = pools_of(rng, "k", rng.sample(KEY_TYPES, 2), count=4)
    return [
        case.load(random_table(rng, rows, {n: p.part(rng) for n, p in keys.items()}), n_partitions)
        for rows in (left_rows, right_rows)
    ]


def planned(twin, words):
    assert words in twin.table.plan, f"the plan is '{twin.table.plan}', not '{words}'"
    return twin.check()


@for_each(JOINS)
def case_join_of_partitioned_tables(case, how):
    left, right = pair(case)
    both = ["k0", "k1"]
    hashed, also_hashed = left.repartition(["k0"], 3), right.repartition(["k0"], 3)
    planned(hashed.join(also_hashed, ["k0"], how), "no shuffle")
    planned(hashed.join(also_hashed, both, how), "no shuffle")
    planned(hashed.join(right, ["k0"], how, "shuffle"), "only the right")
    planned(left.join(also_hashed, both, how, "shuffle"), "only the left")


@for_each(JOINS)
def case_join_of_tables_that_are_partitioned_otherwise(case, how):
    left, right = pair(case)
    both = ["k0", "k1"]
    for a, b, keys in [
        (left.repartition(["k0"], 3), right.repartition(["k0"], 4), ["k0"]),
        (left.repartition(["k0"], 3), right.repartition(["k1"], 3), both),
        (left.repartition(both, 3), right.repartition(both[::-1], 3), both),
        (left.repartition(both, 3), right.repartition(both, 3), ["k0"]),
        (left.repartition_by_range(["k0"], 3), right.repartition_by_range(["k0"], 3), ["k0"]),
    ]:
        planned(a.join(b, keys, how, "shuffle"), "shuffling")


def case_group_by_of_a_partitioned_table(case):
    table, _ = pair(case)
    for placed in (table.repartition(["k0"], 3), table.repartition_by_range(["k0"], 3)):
        planned(placed.group_by(["k0"], TOTALS), "no shuffle")
        planned(placed.group_by(["k1", "k0"], TOTALS), "no shuffle")
        planned(placed.group_by(["k1"], TOTALS), "hash shuffle")
        planned(placed.group_by(["k0"], TOTALS, 2), "hash shuffle")
        swapped = placed.select(["k1", "id", "k0"], ["k0", "id", "k1"])
        planned(swapped.group_by(["k1"], TOTALS), "no shuffle")
        planned(swapped.group_by(["k0"], TOTALS), "hash shuffle")
    # A sort may part equal keys, and a task may change them.
    planned(table.sort(["k0"], None, 5).group_by(["k0"], TOTALS), "hash shuffle")
    planned(table.repartition(["k0"], 3).every_third().group_by(["k0"], TOTALS), "hash shuffle")
    planned(table.repartition(["k0"], 3).repartition(["k0"], 3), "no shuffle")


@for_each(JOINS)
def case_join_then_group_by(case, how):
    left, right = pair(case)
    joined = left.join(right, ["k0"], how, "shuffle", n_partitions=3)
    grouped = planned(joined.group_by(["k0"], TOTALS), "no shuffle")
    planned(grouped.join(right.group_by(["k0"], [("max", "k1")], 3), ["k0"], how), "no shuffle")


@for_each(JOINS)
def case_group_by_after_a_broadcast(case, how):
    """The side that stays keeps its partitioning, whatever its columns are called now."""
    left, right = (table.repartition(["k1"], 3) for table in pair(case))
    for plan in plans_for(how)[2:]:
        joined = left.join(right, ["k0"], how, plan)
        kept = "k1_right" if plan == "broadcast_left" else "k1"
        for key in sorted({"k0", "k1", "k1_right"} & set(joined.schema.names)):
            planned(joined.group_by([key], TOTALS), "no shuffle" if key == kept else "hash shuffle")


def stayed_together(result, column, rows_in_each):
    """Whether all that came of one partition of the large table is in one partition."""
    sources = [
        {id // rows_in_each for id in batch[column].to_pylist()}
        for batch in result.table.partitions()
    ]
    return sum(map(len, sources)) == len(set().union(*sources))


@for_each(JOINS, ["left", "right"], ["known", "unknown"])
def case_a_small_side_is_broadcast(case, how, side, sizes):
    rng, key = case.rng, Pool.of(case.rng, pa.int64(), 100)
    large = case.load(random_table(rng, 3000, {"k": key}), 3)
    small = case.load(random_table(rng, 12, {"k": key}), 2)
    gate = case.scratch / "gate"
    if sizes == "known":
        large.table.wait()
        small.table.wait()
    else:
        small = small.behind(gate)
    result = small.join(large, ["k"], how) if side == "left" else large.join(small, ["k"], how)
    gate.touch()
    result.check().group_by(["k"], TOTALS).check()
    can_send = f"broadcast_{side}" in plans_for(how)
    if sizes == "known":
        assert (f"broadcasting the {side}" in result.table.plan) == can_send, result.table.plan
    elif can_send and case.rt.n_workers > 1:
        assert "once the sizes are known" in result.table.plan, result.table.plan
    assert not can_send or stayed_together(result, "id_right" if side == "left" else "id", 1000)


@for_each(JOINS)
def case_sides_of_like_sizes_are_shuffled_after_all(case, how):
    left, right = pair(case, 100, 100)
    gate = case.scratch / "gate"
    results = [
        left.behind(gate).join(right, ["k0"], how),
        left.repartition(["k0"], 4).join(right.behind(gate), ["k0"], how),
    ]
    gate.touch()
    for result in results:
        result.check().group_by(["k0"], TOTALS).check()


def case_a_table_in_many_partitions_is_broadcast(case):
    left, right = pair(case, n_partitions=20)
    planned(left.join(right, ["k0"], "left", "broadcast_right"), "broadcasting the right")
    planned(left.join(right, ["k1"], "right", "broadcast_left"), "broadcasting the left")


def case_a_table_joins_itself(case):
    table = case.load(
        random_table(case.rng, 80, dict.fromkeys("ab", Pool.of(case.rng, pa.int32())))
    )
    for each in (table, table.repartition(["a"], 3), table.repartition(["a", "b"], 3)):
        each.join(each, ["a"], "full").check()
        each.join(each, ["a"], "full", right_keys=["b"]).check()
        each.join(each, ["a", "b"], "full", right_keys=["b", "a"]).check()


def random_step(case, table, others):
    """Each step keeps the columns id, a, b and c; the last three have the same type."""
    rng, names = case.rng, ["id", "a", "b", "c"]
    keys, count = rng.sample(names[1:], rng.choice([1, 1, 2])), rng.choice([0, 0, 3, 3, 2])
    step = rng.choice(["hash", "range", "sort", "select", "map", "group", "join", "join", "join"])
    if step in ("hash", "range"):
        return (table.repartition if step == "hash" else table.repartition_by_range)(keys, count)
    if step == "sort":
        return table.sort(keys, None, count)
    if step == "select":
        return table.select(["id", *rng.sample(names[1:], 3)], names)
    if step == "map":
        return table.every_third()
    if step == "group":
        grouped = table.group_by(keys, [("max", n) for n in names if n not in keys], count)
        return grouped.select([n if n in keys else f"{n}_max" for n in names], names)
    how, right_keys = rng.choice(JOINS), rng.sample(names[1:], len(keys))
    plan = rng.choice(plans_for(how))
    joined = table.join(rng.choice(others), keys, how, plan, right_keys, count)
    return joined.select(
        ["id", *rng.sample([n for n in joined.schema.names if "id" not in n], 3)], names
    )


@for_each(range(20))
def case_random_chain(case, _):
    rng, pool = case.rng, Pool.of(case.rng, case.rng.choice(KEY_TYPES + ORDERED))
    if len(pool.values) < 10:  # joins on so few values would grow too large
        pool = Pool.of(rng, pa.string())
    table, other = (case.load(random_table(rng, n, dict.fromkeys("abc", pool))) for n in (80, 30))
    others = [other, other.repartition(["a"], 3), other.repartition(["b", "a"], 3)]
    for _ in range(6):
        table = random_step(case, table, others)
        if rng.random() < 0.3:
            table.table.wait()
    table.check()
    for key in "abc":
        table.group_by([key], TOTALS).check()
