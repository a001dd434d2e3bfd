"""docs/examples/parquet.cpp, on files that pyarrow writes, against sums made in plain Python."""

import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from launch import BUILD, run

EXAMPLE = BUILD / "docs/examples/parquet"
REGIONS = ["north", "south", "Île-de-France", "", "a region whose name is rather long", None]
CUSTOMERS = pa.schema({"id": pa.int64(), "region": pa.string()})
ORDERS = pa.schema({"note": pa.string(), "customer": pa.int64(), "amount": pa.int32()})


def write_folder(folder, schema, rows, cuts):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(rows)], strict=True)):
        table = pa.Table.from_pylist(rows[start:end], schema)
        pq.write_table(table, folder / f"part {number}.parquet", row_group_size=1000)


@pytest.fixture
def totals(tmp_path):
    """Writes the input, one file of it empty, and returns the rows that the answer must have."""
    rng = random.Random(1)
    region_of = {customer: rng.choice(REGIONS) for customer in range(500)}
    orders = [
        {
            "note": "x" * rng.randrange(20),
            "customer": rng.randrange(600) if rng.random() < 0.95 else None,
            "amount": rng.randrange(-(2**20), 2**31) if rng.random() < 0.9 else None,
        }
        for _ in range(8000)
    ]
    customers = [{"id": customer, "region": region} for customer, region in region_of.items()]
    write_folder(tmp_path / "orders", ORDERS, orders, [2500, 2500, 2501, 6000])
    write_folder(tmp_path / "customers", CUSTOMERS, customers, [123])

    expected = {region: {"region": region, "orders": 0, "total": 0} for region in REGIONS}
    for order in orders:
        if order["customer"] in region_of:
            row = expected[region_of[order["customer"]]]
            row["orders"] += 1
            row["total"] += order["amount"] or 0
    return [expected[region] for region in [*sorted(REGIONS[:-1], key=str.encode), None]]


def run_example(folder, **how):
    return run([EXAMPLE, folder / "orders", folder / "customers", folder / "out.parquet"], **how)


@pytest.mark.parametrize("ranks", [1, 4])
def test_the_totals(backend, ranks, totals, tmp_path):
    run_example(tmp_path, ranks=ranks, backend=backend).succeeded()
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == totals


@pytest.mark.usefixtures("totals")
def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "orders/part 3.parquet").write_text("not Parquet")
    result = run_example(tmp_path, ranks=3)
    assert result.status == 1 and not (tmp_path / "out.parquet").exists(), result
    assert re.search(r"^parquet: .*orders/part 3\.parquet: ", result.stderr, re.M), result


def test_a_missing_folder_is_named(tmp_path):
    result = run_example(tmp_path)
    assert result.status == 1 and "orders: No such file or directory" in result.stderr, result
