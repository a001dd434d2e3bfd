"""The programs in docs/examples."""

import pytest
from launch import BUILD, program, run

EXAMPLES = BUILD / "docs/examples"


@pytest.mark.parametrize("square", [EXAMPLES / "square", program("square-cpp")], ids=["c", "c++"])
def test_the_first_program(square, launcher):
    ranks = 1 if launcher.name == "alone" else 5
    result = run([square], ranks=ranks, launcher=launcher)
    assert result.succeeded_quietly().stdout == "9\n"


def test_the_join(backend):
    totals = [0.0] * 4
    for order in range(100_000):
        if (customer := order % 2000) < 1000:
            totals[customer % 4] += 0.25 * (order % 100)
    lines = run([EXAMPLES / "join"], ranks=3, backend=backend).succeeded().stdout.splitlines()
    assert lines[0] == "50000 orders have a customer"
    assert lines[1:] == [f"region {region}: {total:.2f}" for region, total in enumerate(totals)]
