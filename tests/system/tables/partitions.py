"""Any number of partitions, many of them empty, with two shuffles under way at once."""

import pyarrow as pa
from oracle import for_each
from samples import Pool, random_table


def check_counts(case, n_inputs, n_outputs):
    rng = case.rng
    key = Pool.of(rng, rng.choice([pa.int64(), pa.string()]), 200)
    pools = {"k": key, "text": Pool.of(rng, pa.string()), "flag": Pool.of(rng, pa.bool_())}
    left, right = (case.load(random_table(rng, rows, pools), n_inputs) for rows in (300, 50))
    joined = left.join(right, ["k"], "full", "shuffle", n_partitions=n_outputs)
    grouped = left.group_by(["k"], [("count", None), ("min", "text")], n_outputs)
    ordered = right.sort(["k"], None, n_outputs)
    for result in (joined.check(), grouped.check(), ordered.check_order("k NULLS LAST, id")):
        assert result.table.n_partitions == n_outputs


@for_each([1, 63, 129, 257])
def case_as_many_out_as_in(case, count):
    check_counts(case, count, count)


def case_thousands_in(case):
    check_counts(case, 4000, 3)


def case_thousands_out(case):
    check_counts(case, 3, 4000)
