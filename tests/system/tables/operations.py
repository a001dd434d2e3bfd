"""Every operation, on keys of every type."""

import itertools

import pyarrow as pa
from gdrt import JOINS, PLANS
from oracle import for_each, order_by
from samples import FLOATS, INTEGERS, ORDERED, TYPES, UNORDERED, Pool, pools_of, random_table

SEVERAL = ["two", "three", "five"]
OVER_NUMBERS = ("count", "sum", "min", "max", "mean")


def plans_for(how):
    """A side cannot be broadcast if the join keeps its unmatched rows, or only tests them."""
    can_send = {
        "broadcast_left": ("inner", "right"),
        "broadcast_right": set(JOINS) - {"right", "full"},
    }
    return [plan for plan in PLANS if how in can_send.get(plan, JOINS)]


def key_pools(rng, key, types=TYPES):
    """For a key of one type, or of several columns that have so few values that rows agree."""
    if key not in SEVERAL:
        return pools_of(rng, "k", [key])
    count = {"two": 2, "three": 3, "five": 5}[key]
    pools = pools_of(rng, "k", rng.sample([type for type in types if type != pa.null()], count))
    for pool in pools.values():
        pool.values = pool.values.take(rng.choices(range(len(pool.values)), k=12 // count))
    return pools


def sample(case, keys, rows=None, **more):
    """A table with most of those keys' values, and two other columns of any types."""
    rng = case.rng
    pools = {name: pool.part(rng) for name, pool in keys.items()}
    pools |= pools_of(rng, "v", rng.sample(TYPES, 2)) | more
    rows = rng.randint(60, 150) if rows is None else rows
    table = random_table(rng, rows, pools, rng.choice([0, 0.1, 0.1, 0.3]))
    return case.load(table.select(rng.sample(table.column_names, table.num_columns)))


def check_hashed(case, table, keys):
    count = case.some_partitions()
    result = table.repartition(keys, count).check()
    _, ranks = result.ranks_by_partition(keys)
    assert len(ranks) == (count or case.rt.n_workers)
    assert sum(map(len, ranks)) == len(set().union(*ranks)), "equal keys are apart"


def check_ranged(case, table, keys):
    count = case.some_partitions()
    ids, ranks = table.repartition_by_range(keys, count).check().ranks_by_partition(keys)
    assert len(ranks) == (count or case.rt.n_workers)
    assert all(part == sorted(part) for part in ids), "rows lost their order"
    assert all(max(a) < min(b) for a, b in itertools.pairwise(filter(None, ranks))), ranks


def check_sorted(case, table, keys, orders):
    result = table.sort(keys, orders, case.some_partitions())
    result.check_order(f"{order_by(keys, orders)}, id")


@for_each(TYPES + SEVERAL)
def case_repartition_by_hash(case, key):
    keys = key_pools(case.rng, key)
    check_hashed(case, sample(case, keys), list(keys))


@for_each(ORDERED + SEVERAL)
def case_repartition_by_range_and_sort(case, key):
    keys = key_pools(case.rng, key, ORDERED)
    table = sample(case, keys)
    check_ranged(case, table, list(keys))
    orders = [case.rng.randrange(4) for _ in keys]
    check_sorted(case, table, list(keys), orders)
    check_sorted(case, table, list(keys), [3 - order for order in orders])


@for_each(TYPES + SEVERAL)
def case_joins(case, key):
    keys = key_pools(case.rng, key)
    left, right = sample(case, keys), sample(case, keys, case.rng.randint(20, 60))
    if case.rng.random() < 0.5:
        left, right = right, left
    for result in [
        left.join(right, list(keys), how, case.rng.choice(plans_for(how))) for how in JOINS
    ]:
        result.check()


@for_each([pa.int64(), pa.string(), "two"], JOINS)
def case_join_under_each_plan(case, key, how):
    keys = key_pools(case.rng, key)
    renamed = {f"other_{name}": pool for name, pool in keys.items()}
    left, right = sample(case, keys), sample(case, renamed, 40)
    for plan in plans_for(how):
        count = 0 if "broadcast" in plan else case.some_partitions()
        result = left.join(right, list(keys), how, plan, list(renamed), count).check()
        assert not count or result.table.n_partitions == count


@for_each([0, 1], [0, 1, 50])
def case_few_rows(case, rows, other_rows):
    keys = key_pools(case.rng, case.rng.choice([pa.int64(), pa.string(), pa.bool_()]))
    table, other = sample(case, keys, rows), sample(case, keys, other_rows)
    for how in JOINS:
        table.join(other, ["k0"], how, case.rng.choice(plans_for(how))).check()
        other.join(table, ["k0"], how, case.rng.choice(plans_for(how))).check()
    check_hashed(case, table, ["k0"])
    check_ranged(case, table, ["k0"])
    check_sorted(case, table, ["k0"], None)
    aggregates = [("min", "k0"), *((op, "id") for op in OVER_NUMBERS), ("count", None)]
    table.group_by(["k0"], aggregates).check()
    table.group_by([], aggregates).check()


@for_each(TYPES + SEVERAL)
def case_group_by(case, key):
    keys = key_pools(case.rng, key)
    number = Pool.summable(case.rng, case.rng.choice(INTEGERS + FLOATS))
    table = sample(case, keys, number=number)
    aggregates = [("count", None), ("count", "v0"), *((op, "number") for op in OVER_NUMBERS)]
    table.group_by(list(keys), aggregates, case.some_partitions()).check()
    table.group_by(list(keys), [], case.some_partitions()).check()


@for_each([0, 1, 5, 400], [0, 0.3, 1])
def case_aggregates_of_every_type(case, n_groups, null_share):
    rng = case.rng
    numbers = {f"n{i}": Pool.summable(rng, type) for i, type in enumerate(INTEGERS + FLOATS)}
    others = pools_of(rng, "v", TYPES)
    key = Pool(pa.int32(), pa.array(range(n_groups + 1), pa.int32()))
    table = case.load(random_table(rng, 150, {"k": key} | numbers | others, null_share))
    aggregates = [(op, name) for name in numbers for op in ("sum", "mean")]
    for name, pool in others.items():
        ops = ["count"] if pool.type in UNORDERED else ["count", "min", "max"]
        aggregates += [(op, name) for op in ops]
    table.group_by(["k"] if n_groups else [], aggregates).check()


def case_every_type_is_carried_along(case):
    rng, key = case.rng, Pool.of(case.rng, pa.int16())
    left, right = (
        case.load(random_table(rng, 70, {"k": key.part(rng)} | pools_of(rng, prefix, TYPES)))
        for prefix in "lr"
    )
    left.join(right, ["k"], "full").check()
    check_hashed(case, left, ["k"])
    check_sorted(case, right, ["k"], None)


@for_each([pa.float16(), *FLOATS])
def case_floats_keep_their_bits(case, type):
    """Elsewhere, comparisons pass over the sign of a zero and the payload of a NaN."""
    rows = random_table(case.rng, 200, pools_of(case.rng, "k", [type, type], count=3))
    table = case.rt.table(rows, 3)
    keys = table.group_by(["k0"], [])
    for result in [table.sort(["k0"]), table.repartition(["k0"]), table.join(keys, ["k0"], "left")]:
        ours = result.reader().read_all().sort_by("id").combine_chunks()
        for name in ("k0", "k1"):
            bits = [t[name].chunk(0).view(pa.binary(type.byte_width)) for t in (ours, rows)]
            assert bits[0] == bits[1], f"{result.plan} changed {name}"


def case_select(case):
    table = case.load(random_table(case.rng, 90, pools_of(case.rng, "v", TYPES)))
    names = case.rng.sample(table.schema.names[1:], len(TYPES) // 2)
    table.select([*names, "id"]).check_order("id")
    twice = table.select(["id", *names[:2], names[0]], ["id", names[1], names[0], "again"])
    twice.select(["again", "id", names[0]]).check_order("id")
    twice.repartition(["again"]).check()


def case_map(case):
    table = case.load(random_table(case.rng, 90, pools_of(case.rng, "v", TYPES)))
    table.every_third().check_order("id")
    table.with_twice_the_id().check_order("id")
    table.repartition(["v0"], 40).every_third().with_twice_the_id().check()


@for_each([pa.int64(), pa.string(), pa.float32(), pa.decimal128(38, 10)])
def case_thousands_of_keys(case, type):
    """Enough for several tiles, buckets and passes in the kernels, and for a real sample."""
    rng, key = case.rng, Pool.of(case.rng, type, 6000)
    left, right = (
        case.load(random_table(rng, rows, {"k": key.part(rng)}, 0.01), 2) for rows in (9000, 3000)
    )
    left.join(right.group_by(["k"], [("max", "id")]), ["k"], "full").check()
    check_sorted(case, left, ["k"], [rng.randrange(4)])
