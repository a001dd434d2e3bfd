"""The programs in docs/examples, and the manual's agreement with the code."""

import pytest
from launch import BUILD, TESTS, program, run

EXAMPLES = BUILD / "docs/examples"
ROOT = TESTS.parent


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


def test_the_swarm_equals_a_serial_run(launcher):
    serial = run([EXAMPLES / "swarm", "--serial"]).succeeded_quietly().stdout
    assert serial.startswith("y = 1.00 -2.00 x +0.50 x^2 +3.00 x^3\n")
    ranks = {"alone": 1, "mpirun": 3, "srun": 64}[launcher.name]
    assert run([EXAMPLES / "swarm"], ranks=ranks, launcher=launcher).succeeded().stdout == serial


def test_the_cuda_pipeline(backend):
    if not (EXAMPLES / "pipeline").exists():
        pytest.skip("this build has no CUDA compiler")
    expected = []
    for piece in range(12):
        samples = [0] * 4 + [i % 201 - i % 97 for i in range(piece * 20000, (piece + 1) * 20000)]
        windows = zip(*(samples[tap:] for tap in range(5)), strict=False)
        energy = sum((a + 4 * b + 6 * c + 4 * d + e) ** 2 for a, b, c, d, e in windows)
        expected.append(f"piece {piece} has energy {energy}")
    lines = run([EXAMPLES / "pipeline"], ranks=3, backend=backend).succeeded().stdout.splitlines()
    assert sorted(lines) == sorted(expected)


def test_the_readme_shows_the_first_program_as_it_is():
    assert (ROOT / "docs/examples/square.c").read_text() in (ROOT / "README.md").read_text()
