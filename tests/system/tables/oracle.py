"""Doing each operation twice, in libgdrt and in DuckDB, and comparing the rows."""

import itertools
import math
import random
from collections import Counter
from dataclasses import dataclass, replace

import duckdb
import gdrt
import pyarrow as pa
import tasks
from samples import MONTHS, UNORDERED, reinterpret, storage_of

MANY_ROWS = 50_000  # too many to compare as Python's values


def _lacks(type):
    """Whether DuckDB has no such type, or one that is coarser or compares in another way: its
    intervals, which are also its durations, count microseconds and take 30 days for a month."""
    return (
        type in (MONTHS, *UNORDERED, pa.time64("ns"))
        or pa.types.is_duration(type)
        or pa.types.is_decimal256(type)
    )


def _ordered_bytes(number):
    return number and (int.from_bytes(number, "little") ^ 1 << 255).to_bytes(32, "big")


def for_duckdb(table):
    """Where DuckDB lacks a type, it gets values that are equal and ordered just as the real ones:
    the stored integers or bytes, a float16 as a float32, and a decimal256 as ordered bytes."""
    types = table.schema.types
    table = reinterpret(table, [storage_of(type) if _lacks(type) else type for type in types])
    columns = table.columns
    for i, type in enumerate(types):
        if type in (pa.float16(), pa.null()):
            columns[i] = columns[i].cast(pa.float32())
        elif pa.types.is_decimal256(type):
            columns[i] = pa.array(map(_ordered_bytes, columns[i].to_pylist()), pa.binary())
    return pa.table(columns, table.column_names)


def rows_of(table):
    """As tuples. Both systems take all NaNs for one value, and likewise both zeros."""
    stored = reinterpret(table, map(storage_of, table.schema.types))
    columns = [[v if v == v else "NaN" for v in column.to_pylist()] for column in stored.columns]
    return list(zip(*columns, strict=True))


def as_exported(schema):
    """Dictionaries come back decoded, and strings and binary with 64-bit offsets."""
    large = dict.fromkeys([pa.string(), pa.string_view()], pa.large_string())
    large |= dict.fromkeys([pa.binary(), pa.binary_view()], pa.large_binary())
    types = [type.value_type if pa.types.is_dictionary(type) else type for type in schema.types]
    return pa.schema(zip(schema.names, (large.get(type, type) for type in types), strict=True))


def _assert_same_rows(ours, theirs):
    if ours.num_rows > MANY_ROWS:
        order = [(name, "ascending") for name in ours.column_names]
        if ours.sort_by(order).equals(theirs.sort_by(order)):
            return
    ours, theirs = Counter(rows_of(ours)), Counter(rows_of(theirs))
    extra, missing = list((ours - theirs).elements()), list((theirs - ours).elements())
    assert ours == theirs, (
        f"of DuckDB's {theirs.total()} rows, {len(missing)} are missing: {missing[:3]!r:.600}\n"
        f"and {len(extra)} are not among them: {extra[:3]!r:.600}"
    )


def _assert_same_groups(ours, theirs, means):
    """A mean may be rounded differently: DuckDB divides in extended precision."""
    exact = [table.drop_columns(means) for table in (ours, theirs)]
    _assert_same_rows(*exact)
    expected = dict(zip(rows_of(exact[1]), rows_of(theirs.select(means)), strict=True))
    for group, row in zip(rows_of(exact[0]), rows_of(ours.select(means)), strict=True):
        for name, a, b in zip(means, row, expected[group], strict=True):
            is_close = isinstance(a, float) and isinstance(b, float)
            assert a == b or (is_close and math.isclose(a, b, rel_tol=1e-15)), (name, a, b, group)


def _aggregate_field(schema, op, column):
    type = column and schema.field(column).type
    if op == "count":
        type = pa.int64()
    elif op == "mean" or (op == "sum" and pa.types.is_floating(type)):
        type = pa.float64()
    elif op == "sum":
        type = pa.int64() if pa.types.is_signed_integer(type) else pa.uint64()
    return pa.field(f"{column}_{op}" if column else op, type)


def order_by(keys, orders=None):
    return ", ".join(
        f"{key} {'DESC' if order & gdrt.DESCENDING else 'ASC'} "
        f"NULLS {'FIRST' if order & gdrt.NULLS_FIRST else 'LAST'}"
        for key, order in zip(keys, orders or [0] * len(keys), strict=True)
    )


@dataclass(frozen=True)
class Twin:
    """A table, the query that should give the same rows, and the schema that it should have."""

    db: duckdb.DuckDBPyConnection
    table: gdrt.Table
    sql: str
    schema: pa.Schema

    def _then(self, table, sql, fields):
        return Twin(self.db, table, sql, pa.schema(fields))

    def repartition(self, *arguments):
        return replace(self, table=self.table.repartition(*arguments))

    def repartition_by_range(self, *arguments):
        return replace(self, table=self.table.repartition_by_range(*arguments))

    def sort(self, *arguments):
        return replace(self, table=self.table.sort(*arguments))

    def behind(self, gate):
        """The same rows, whose size nobody knows until the file `gate` exists."""
        return replace(self, table=self.table.map(tasks.once_opened, gate, schema=self.schema))

    def every_third(self):
        table = self.table.map(tasks.every_third, schema=self.schema)
        return self._then(table, f"FROM ({self.sql}) WHERE id % 3 = 0", self.schema)

    def with_twice_the_id(self):
        table, twice = self.table.map(tasks.with_twice_the_id), pa.field("twice", pa.int64())
        sql = f"SELECT *, 2 * id AS twice FROM ({self.sql})"
        return self._then(table, sql, [*self.schema, twice])

    def select(self, columns, new_names=None):
        pairs = list(zip(columns, new_names or columns, strict=True))
        sql = f"SELECT {', '.join(f't.{old} AS {new}' for old, new in pairs)} FROM ({self.sql}) t"
        fields = [self.schema.field(old).with_name(new) for old, new in pairs]
        return self._then(self.table.select(columns, new_names), sql, fields)

    def join(self, right, keys, how="inner", plan="auto", right_keys=None, n_partitions=0):
        table = self.table.join(right.table, keys, how, plan, right_keys, n_partitions)
        pairs = dict(zip(keys, right_keys or keys, strict=True))
        columns = {
            f"coalesce(l.{f.name}, r.{pairs[f.name]})"
            if f.name in pairs and how in ("right", "full")
            else f"l.{f.name}": f
            for f in self.schema
        }
        for field in [] if how in ("semi", "anti") else right.schema:
            if field.name not in pairs.values():
                suffix = "_right" if field.name in self.schema.names else ""
                columns[f"r.{field.name}"] = field.with_name(field.name + suffix)
        sql = (
            f"SELECT {', '.join(f'{value} AS {field.name}' for value, field in columns.items())} "
            f"FROM ({self.sql}) l {how} JOIN ({right.sql}) r "
            f"ON {' AND '.join(f'l.{a} = r.{b}' for a, b in pairs.items())}"
        )
        return self._then(table, sql, columns.values())

    def group_by(self, keys, aggregates, n_partitions=0):
        fields = [_aggregate_field(self.schema, *aggregate) for aggregate in aggregates]
        values = [
            f"{op}({column or '*'}) AS {field.name}"
            for (op, column), field in zip(aggregates, fields, strict=True)
        ]
        sql = f"SELECT {', '.join(keys + values)} FROM ({self.sql}) GROUP BY ({', '.join(keys)})"
        table = self.table.group_by(keys, aggregates, n_partitions)
        return self._then(table, sql, [*map(self.schema.field, keys), *fields])

    def _both(self, clause=""):
        ours = self.table.reader().read_all()
        ours.validate(full=True)
        assert ours.schema == self.schema, f"the columns are\n{ours.schema}\nnot\n{self.schema}"
        ours = for_duckdb(ours)
        theirs = self.db.sql(f"FROM ({self.sql}) {clause}").to_arrow_table()
        return ours, theirs.cast(ours.schema)

    def check(self):
        """The rows must be DuckDB's, in any order."""
        ours, theirs = self._both()
        means = [name for name in self.schema.names if name.endswith("_mean")]
        try:
            _assert_same_groups(ours, theirs, means) if means else _assert_same_rows(ours, theirs)
        except AssertionError as error:
            raise AssertionError(f"{error}\nplan: {self.table.plan}\n{self.sql:.900}") from None
        return self

    def check_order(self, order):
        """The rows must be DuckDB's, and in its order, which must leave no ties."""
        ours, theirs = self._both(f"ORDER BY {order}")
        if not ours.equals(theirs):
            for place, (a, b) in enumerate(itertools.zip_longest(rows_of(ours), rows_of(theirs))):
                assert a == b, f"by {order}, row {place} is {a!r:.600}, not {b!r:.600}"
        return self

    def ranks_by_partition(self, keys):
        """For each partition, its rows' ids and their keys' ranks in DuckDB's order."""
        query = f"SELECT id, dense_rank() OVER (ORDER BY {order_by(keys)}) FROM ({self.sql})"
        ranks = dict(self.db.execute(query).fetchall())
        ids = [batch["id"].to_pylist() for batch in self.table.partitions()]
        return ids, [{ranks[id] for id in part} for part in ids]


class Case:
    """What a case works with. It is seeded by its name, and so does not depend on the others."""

    def __init__(self, rt, db, seed, scratch):
        self.rt, self.db, self.rng, self.scratch = rt, db, random.Random(seed), scratch
        self._n_tables = 0

    def twin(self, table, rows):
        """Of a table that should hold `rows`."""
        self._n_tables += 1
        name = f"t{self._n_tables}"
        # A copy, or DuckDB would leave some comparisons to pyarrow, whose NaNs differ.
        self.db.register("given", for_duckdb(rows))
        self.db.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
        return Twin(self.db, table, f"FROM {name}", as_exported(rows.schema))

    def load(self, rows, n_partitions=None):
        count = self.some_partitions() if n_partitions is None else n_partitions
        return self.twin(self.rt.table(rows, count), rows)

    def some_partitions(self):
        """0 is one for each worker."""
        return self.rng.choice([0, 0, 1, 2, 3, 5])


def for_each(*choices):
    """Make a function a case for each combination of its further arguments."""

    def mark(function):
        function.variants = list(itertools.product(*choices))
        return function

    return mark
