"""The programs in docs/examples that use MPI themselves: the particle code and the sweep."""

import functools
import math

import pytest
from launch import BUILD, DIRECT, HOST, PROMPTLY, REAL_GPU, STAGED, run

EXAMPLES = BUILD / "docs/examples"
# The particles meet in the well at about step 12, which leaves some ranks with none.
PARTICLES, STEPS = 20_000, 24
# The tests have more threads than cores, so none should spin.
SHARING_CORES = {
    "OMP_NUM_THREADS": 2,
    "OMP_WAIT_POLICY": "passive",
    "OMPI_MCA_mpi_yield_when_idle": 1,
}
both_ways = pytest.mark.parametrize("workers", [0, 2], ids=["phases", "dedicated-workers"])


def example(name, *arguments, env=None, **how):
    if not (EXAMPLES / name).exists():
        pytest.skip(f"this build has no compiler for {name}")
    return run([EXAMPLES / name, *arguments], env=SHARING_CORES | (env or {}), **how)


@functools.cache
def plain(ranks, particles=PARTICLES, steps=STEPS):
    return example("particles_plain", particles, steps, ranks=ranks).succeeded()


def assert_equals_plain(name, simulating, workers, particles=PARTICLES, steps=STEPS, **how):
    result = example(name, particles, steps, workers, ranks=simulating + workers, **how)
    assert result.succeeded().stdout == plain(simulating, particles, steps).stdout


def mix(bits):
    bits %= 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def sixty_fourth(bits):
    """Of the low 32 bits as a signed number, rounded towards zero."""
    return int(((bits + 2**31) % 2**32 - 2**31) / 64)


class Particle:
    def __init__(self, number):
        bits = [mix(3 * number + axis + 1) for axis in range(3)]
        self.number = number
        self.axes = [(each % 2**32, sixty_fourth(each >> 32)) for each in bits]

    def push(self):
        kicked = [(x, v + sixty_fourth(0x60000000 - x)) for x, v in self.axes]
        self.axes = [((x + v) % 2**32, v) for x, v in kicked]

    def checksum(self, index):
        total = mix(mix(index) + self.number)
        for x, v in self.axes:
            total = mix(mix(total + x) + v % 2**32)
        return total


def modelled_snapshots(ranks, count, steps):
    slabs = [[Particle(number) for number in range(rank, count, ranks)] for rank in range(ranks)]
    for step in range(1, steps + 1):
        particles = [particle for slab in slabs for particle in slab]
        slabs = [[] for _ in range(ranks)]
        for particle in particles:
            particle.push()
            slabs[particle.axes[0][0] * ranks >> 32].append(particle)
        if step % 4 == 0:
            sums = [sum(each.checksum(i) for i, each in enumerate(slab)) for slab in slabs]
            yield {
                "step": step,
                "particles": count,
                "fullest_rank": max(map(len, slabs)),
                "energy": sum(v * v >> 32 for particle in particles for _, v in particle.axes),
                "checksum": sum(mix(total + rank) for rank, total in enumerate(sums)) % 2**64,
            }


def test_the_plain_particle_code_equals_a_serial_model():
    snapshots = plain(4, 1001).records("snapshot")
    assert [vars(each) for each in snapshots] == list(modelled_snapshots(4, 1001, STEPS))


def test_the_particles_bunch_and_overflow_their_arrays():
    """So a version that prints the same has had empty ranks, and has recovered from overflows."""
    fullest = [snapshot.fullest_rank for snapshot in plain(4).records("snapshot")]
    assert min(fullest) < PARTICLES / 3 and max(fullest) == PARTICLES
    assert plain(4).records("end")[0].overflows >= 4


@both_ways
@pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
def test_the_particle_code_equals_the_plain_one(launcher, workers):
    assert_equals_plain("particles", 4, workers, launcher=launcher)


def test_the_particle_code_on_one_rank():
    assert_equals_plain("particles", 1, 0)


@both_ways
@pytest.mark.parametrize("backend", [STAGED, DIRECT], ids=["staged", "direct"], indirect=True)
def test_the_cuda_particle_code_equals_the_plain_one(backend, workers):
    # Ranks share GPUs, as the application chooses.
    assert_equals_plain("particles_cuda", 4, workers, backend=backend.with_gpus(3))


@both_ways
def test_the_cuda_particle_code_on_real_gpus(workers):
    """Not with the back end of that name, which asks for a GPU for each rank."""
    REAL_GPU.skip_if_absent()
    assert_equals_plain("particles_cuda", 4, workers, env=REAL_GPU.environment())


@pytest.mark.long
@both_ways
@pytest.mark.parametrize(("name", "backend"), [("particles", HOST), ("particles_cuda", STAGED)])
@pytest.mark.parametrize(("simulating", "particles"), [(2, 400_000), (7, 3), (13, 100_000)])
def test_the_particle_code_at_other_sizes(srun, name, backend, simulating, particles, workers):
    assert_equals_plain(name, simulating, workers, particles, 42, launcher=srun, backend=backend)


def test_the_particle_code_needs_a_rank_to_simulate():
    result = example("particles", 100, 4, 1, timeout=PROMPTLY)
    assert result.status != 0 and "WORKERS leaves no rank to simulate" in result.stderr


SIDE = 20


def solution_by_sine_series(k):
    """The grid's sine waves are the operator's eigenvectors, so this needs no iteration."""
    points = range(1, SIDE + 1)
    h = 1 / (SIDE + 1)
    waves = [[math.sqrt(2 * h) * math.sin(math.pi * m * i * h) for i in points] for m in points]
    eigenvalues = [(2 * math.sin(math.pi * m * h / 2) / h) ** 2 for m in points]

    def transform(grid):
        for _axis in range(2):
            grid = [[sum(map(float.__mul__, wave, row)) for row in grid] for wave in waves]
        return grid

    source = transform([[(x + 3 * y) * h for x in points] for y in points])
    modes = range(SIDE)
    return transform(
        [[source[m][n] / (eigenvalues[m] + eigenvalues[n] + k) for n in modes] for m in modes]
    )


def assert_solved(result, ks):
    solutions = result.records("solution")
    assert [solution.k for solution in solutions] == ks, result
    for solution in solutions:
        u = [value for row in solution_by_sine_series(solution.k) for value in row]
        assert solution.mean == pytest.approx(sum(u) / len(u), rel=1e-7)
        assert solution.peak == pytest.approx(max(u), rel=1e-7)
        assert (solution.row, solution.column) == divmod(u.index(max(u)), SIDE)


@pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
def test_the_sweep_equals_a_sine_series(launcher):
    ranks, width = {"mpirun": (6, 2), "srun": (7, 3)}[launcher.name]
    ks = [0, 0.5, -10, 30, 1000]
    assert_solved(example("sweep", width, *ks, ranks=ranks, launcher=launcher).succeeded(), ks)


def test_the_sweep_goes_on_after_a_solve_has_failed():
    result = example("sweep", 3, 1, -100, 2, ranks=4)
    assert_solved(result, [1, 2])
    (complaint,) = [line for line in result.stderr.splitlines() if line.startswith("sweep: ")]
    assert "k=-100" in complaint and "not positive definite" in complaint
    assert result.status == 1


def test_a_sweep_wider_than_the_workers_says_so():
    result = example("sweep", 3, 1, ranks=3, timeout=PROMPTLY)
    assert result.status == 1 and not result.stdout
    assert "sweep: k=1: " in result.stderr and "needs 3 workers" in result.stderr
