"""The budgets that a job takes from its cgroup, from Slurm and from its GPUs."""

import re
import subprocess

import pytest
from cluster import login_node
from launch import BUILD, STAGED, program, run
from topologies import GDRT

WORKERS = [program("lifecycle"), "workers"]
EVERY_RANK_WORKS = {"GDRT_SCHEDULER_WORKS": "1"}
MIB = 1 << 20
GIB = 1 << 30

# Mounts over two of the rank's files in /proc, which only the rank itself can see.
IN_MADE_UP_CGROUP = """
mount --bind "$0/cgroup-$PMIX_RANK" /proc/$$/cgroup &&
mount --bind "$0/mountinfo" /proc/$$/mountinfo && exec "$@"
"""


def budgets(argv=WORKERS, memory="host", env=None, **how):
    """Each worker's, as its size and its origin, in the order of the ranks."""
    result = run(argv, env={"GDRT_LOG": "debug"} | (env or {}), **how).succeeded()
    pattern = rf"gdrt: rank (\d+) .*: a {memory} budget of ([\d.]+) (MiB|GiB): (.*)"
    lines = sorted(re.findall(pattern, result.stderr), key=lambda line: int(line[0]))
    return [(float(n) * (MIB if unit == "MiB" else GIB), origin) for _, n, unit, origin in lines]


def assert_most_of(share, found, count, origin):
    __tracebackhide__ = True
    assert len(found) == count, found
    assert all(share / 2 < size < share and origin in its_origin for size, its_origin in found), (
        found
    )


def in_cgroups(folder, version, cgroups, limits):
    """A command for ranks that are in `cgroups`, of a tree that has `limits`."""
    command = ["unshare", "--mount", "sh", "-c", IN_MADE_UP_CGROUP, folder]
    controllers, kind, file = {
        1: ("4:memory", "cgroup cgroup rw,memory", "memory.limit_in_bytes"),
        2: ("0:", "cgroup2 cgroup2 rw", "memory.max"),
    }[version]
    (folder / "mountinfo").write_text(f"30 24 0:26 / {folder}/tree rw - {kind}\n")
    for rank, cgroup in enumerate(cgroups):
        (folder / f"cgroup-{rank}").write_text(f"{controllers}:/{cgroup}\n")
        (folder / "tree" / cgroup).mkdir(parents=True, exist_ok=True)
    for cgroup, limit in limits.items():
        (folder / "tree" / cgroup / file).write_text(f"{limit}\n")
    trial = subprocess.run(["env", "PMIX_RANK=0", *command, "true"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"cannot mount in a namespace here: {trial.stderr.strip()}")
    return [*command, *WORKERS]


@pytest.mark.parametrize("version", [1, 2])
def test_four_ranks_divide_the_limit_of_an_ancestor_cgroup(tmp_path, version):
    argv = in_cgroups(tmp_path, version, [f"job/step/task{i}" for i in range(4)], {"job": 4 * GIB})
    found = budgets(argv, ranks=4, env=EVERY_RANK_WORKS)
    assert_most_of(GIB, found, 4, "/tree/job/memory.")


def test_a_ranks_own_cgroup_is_not_divided(tmp_path):
    cgroups = ["job/task0", "job/task1"]
    argv = in_cgroups(tmp_path, 2, cgroups, dict.fromkeys(cgroups, GIB))
    assert_most_of(GIB, budgets(argv, ranks=2, env=EVERY_RANK_WORKS), 2, "for 1 rank")


@pytest.mark.parametrize(
    ("request_", "variable"),
    [("--mem=4G", "SLURM_MEM_PER_NODE"), ("--mem-per-cpu=256M", "SLURM_MEM_PER_CPU")],
)
def test_the_ranks_of_each_node_divide_what_slurm_grants(srun, request_, variable):
    """The scheduler has no budget, but has its part."""
    salloc = ["salloc", "--quiet", "--nodes=2", "--exclusive", request_]
    argv = [*salloc, *srun.on_nodes(2).with_options("--cpus-per-task=4").command(8), *WORKERS]
    found = budgets(argv, launcher=login_node(srun))
    assert_most_of(GIB, found, 7, f"4 GiB by {variable}, for 4 ranks")


def test_the_default_budget_is_enforced():
    argv = [BUILD / "benchmarks/gdrt-bench", "shuffle", "--bytes", "300MiB"]
    result = run(argv, env={"SLURM_MEM_PER_NODE": 256, "GDRT_SPILL": "no"})
    limit = re.search(r"MiB requested, .* limit (\d+) MiB", result.stderr)
    assert result.status == 1 and limit and int(limit[1]) < 256, result


def test_a_percentage_is_of_the_ranks_share():
    env = {"SLURM_MEM_PER_NODE": 4096, "GDRT_HOST_MEMORY": "50%"}
    assert [size for size, _ in budgets(ranks=4, env=env)] == [512 * MIB] * 3


def test_a_size_above_the_share_gives_one_warning():
    env = {"SLURM_MEM_PER_NODE": 1024, "GDRT_HOST_MEMORY": "512MiB"}
    [warning] = run(WORKERS, ranks=4, env=env).succeeded().messages
    assert "GDRT_HOST_MEMORY is 512 MiB, but this rank's share is 256 MiB" in warning
    assert "SLURM_MEM_PER_NODE" in warning and "[first of 3 ranks]" in warning


def test_workers_divide_the_gpu_that_they_share():
    env = {"GDRT_WORKERS_PER_GPU": 2, "CUDA_EMULATOR_MEMORY_MB": 4096}
    found = budgets(memory="device", ranks=3, backend=STAGED.with_gpus(1), env=env)
    assert_most_of(2 * GIB, found, 2, "for 2 workers")


def test_the_doctor_shows_the_budget_and_its_origin():
    env = {"SLURM_MEM_PER_NODE": 2048}
    [worker] = run([GDRT, "doctor", "--json"], env=env).json()["workers"]
    found = [(worker["host_budget"]["bytes"], worker["host_budget"]["origin"])]
    assert_most_of(2 * GIB, found, 1, "2 GiB by SLURM_MEM_PER_NODE")
    assert worker["device_budget"] is None
    text = run([GDRT, "doctor"], env=env).succeeded().stdout
    assert re.search(r"Host budget\W+1\.\d+ GiB: 2 GiB by SLURM_MEM_PER_NODE", text)
