"""The GPUs that the ranks of a running job really have, and what it says is idle."""

import re
from collections import Counter

import pytest
from cluster import login_node, slurm_cluster
from launch import PROMPTLY, STAGED, TESTS, run
from seats import (
    FOUR_GPUS,
    SCHEDULER_WORKS,
    SEATS,
    assert_one_message,
    assert_own_gpus,
    bus_id,
    gpus_of,
    needs_two_cores,
    workers_of,
)

# GPUs from a batch system


def test_gpus_per_node_with_a_rank_more_for_the_scheduler(srun, tmp_path):
    launcher = srun.on_nodes(2).with_options("--gpus-per-node=4")
    env = {"CUDA_EMULATOR_CALL_LOG": tmp_path}
    result = run(SEATS, ranks=9, launcher=launcher, backend=FOUR_GPUS, env=env)
    assert_own_gpus(result.succeeded_quietly(), 8)
    logs = [log.read_text().splitlines() for log in tmp_path.iterdir()]
    contexts = {log[0]: [line for line in log if line.startswith("context")] for log in logs}
    assert contexts == {f"rank {each.rank}": [f"context {each.gpu}"] for each in workers_of(result)}


def test_as_many_ranks_as_gpus_leave_one_idle(srun):
    launcher = srun.on_nodes(2).with_options("--gpus-per-node=4")
    result = run(SEATS, ranks=8, launcher=launcher, backend=FOUR_GPUS)
    assert_own_gpus(result, 7)
    assert_one_message(result, "1 of the job's 8 GPUs", "more ranks", "GDRT_SCHEDULER_WORKS=1")
    result = run(SEATS, ranks=8, launcher=launcher, backend=FOUR_GPUS, env=SCHEDULER_WORKS)
    assert_own_gpus(result.succeeded_quietly(), 8)


def test_one_rank_on_each_node_of_four_gpus(srun):
    launcher = srun.with_options("--gpus-per-node=4")
    result = run(SEATS, ranks=4, launcher=launcher, backend=FOUR_GPUS)
    assert_own_gpus(result, 3)
    assert_one_message(result, "13 of the job's 16 GPUs", "more ranks")


@pytest.mark.parametrize("scheduler_works", [0, 1])
def test_gpus_per_task(srun, scheduler_works):
    launcher = srun.on_nodes(2).with_options("--gpus-per-task=1")
    env = {"GDRT_SCHEDULER_WORKS": scheduler_works}
    result = run(SEATS, ranks=8, launcher=launcher, backend=FOUR_GPUS, env=env)
    assert_own_gpus(result, 7 + scheduler_works)
    assert all(each.gpu == bus_id(int(each.visible[1:-1])) for each in workers_of(result))
    assert sum("staged through the host" in line for line in result.messages) == 1, result
    idle = [line for line in result.messages if "1 of the job's 8 GPUs is idle" in line]
    assert len(idle) == len(result.messages) - 1 == 1 - scheduler_works, result


@pytest.mark.parametrize(
    "ranks", ["-n 65", pytest.param("--ntasks-per-node=4", marks=pytest.mark.long)]
)
def test_the_guides_lines_fill_64_gpus(ranks):
    guide = (TESTS.parent / "docs/launching.md").read_text()
    (line,) = re.findall(rf"`([^`]*srun [^`]* -N 16 {ranks} [^`]*) \./myapp`", guide)
    with slurm_cluster(nodes=16) as cluster:
        argv = ["env", *line.split(), *SEATS]
        result = run(argv, launcher=login_node(cluster), backend=FOUR_GPUS)
    assert_own_gpus(result.succeeded_quietly(), 64)


def test_ranks_that_slurm_piles_on_one_node_get_the_fix(srun):
    argv = ["srun", "-N", 2, "-n", 5, "--gpus-per-node=2", *SEATS]
    result = run(argv, launcher=login_node(srun), backend=FOUR_GPUS, timeout=PROMPTLY)
    assert result.status > 0, result
    assert_one_message(result, "3 workers", "2 GPUs", "4 of its 5 ranks", "srun --exclusive")


@pytest.mark.parametrize(
    "layout",
    [
        ["--distribution=block", "--ntasks-per-node=4"],
        ["--distribution=plane=3"],
        ["--distribution=arbitrary", "--nodelist=node2,node1,node1,node2,node1,node1"],
    ],
    ids=["block", "plane", "uneven"],
)
def test_any_layout_of_ranks(srun, layout):
    launcher = srun.on_nodes(2).with_options(*layout)
    assert_own_gpus(run(SEATS, ranks=6, launcher=launcher, backend=FOUR_GPUS), 5)


def test_unlike_nodes(srun):
    two, none = {"CUDA_VISIBLE_DEVICES": "3,1"}, {"CUDA_VISIBLE_DEVICES": ""}
    how = {"env": {"GDRT_DEVICE": None}, "rank_env": {1: two, 4: two, 2: none, 5: none}}
    result = run(SEATS, ranks=7, launcher=srun.on_nodes(3), backend=FOUR_GPUS, **how)
    assert gpus_of(result) == [bus_id(3), "", bus_id(0), bus_id(1), "", bus_id(1)]


def test_a_node_with_too_many_workers_is_named(srun):
    hosts = "--nodelist=node1,node1,node2,node2,node2"
    launcher = srun.on_nodes(2).with_options("--distribution=arbitrary", hosts)
    result = run(SEATS, ranks=5, launcher=launcher, backend=STAGED.with_gpus(2), timeout=PROMPTLY)
    assert result.status > 0 and not result.stdout, result
    fixes = ["GDRT_WORKERS_PER_GPU=2", "GDRT_HOST_WORKERS=1"]
    assert_one_message(result, "(node2)", "3 workers", "2 GPUs", *fixes)


@needs_two_cores
def test_the_cores_of_a_rank_that_only_schedules_are_counted(srun):
    launcher = srun.with_options("--cpus-per-task=2")
    assert_one_message(
        run(SEATS, ranks=4, launcher=launcher).succeeded(),
        "2 of the job's 8 cores",
        "GDRT_SCHEDULER_WORKS=1",
    )
    run(SEATS, ranks=4, launcher=launcher, env=SCHEDULER_WORKS).succeeded_quietly()


def test_a_pbs_job_that_never_left_its_first_node(tmp_path):
    nodes = tmp_path / "nodes"
    nodes.write_text("".join(f"node{n}\n" * 8 for n in range(25)))
    result = run(SEATS, ranks=4, env={"PBS_NODEFILE": nodes}).succeeded()
    assert_one_message(result, "4 ranks on 1 of 25 nodes", "--hostfile $PBS_NODEFILE")
    result = run(SEATS, ranks=4, backend=STAGED.with_gpus(2), env={"PBS_NODEFILE": nodes})
    assert result.status > 0, result
    assert_one_message(result, "2 GPUs", "25 nodes", "4 of its 4", "--hostfile $PBS_NODEFILE")


# GPUs as the user chooses


@pytest.mark.parametrize("visible", ["6,1", "GPU-00000006,GPU-00000001", "6,1,-1,2"])
def test_cuda_visible_devices_is_followed_and_left_alone(visible):
    env = {"CUDA_VISIBLE_DEVICES": visible}
    result = run(SEATS, ranks=3, backend=STAGED.with_gpus(8), env=env).succeeded_quietly()
    assert gpus_of(result) == [bus_id(6), bus_id(1)]
    ranks = workers_of(result) + result.records("driver")
    assert [rank.visible for rank in ranks] == [f"[{visible}]"] * 3


def test_a_worker_that_sees_one_gpu_gets_it():
    only_first = {2: {"CUDA_VISIBLE_DEVICES": 0}}
    result = run(SEATS, ranks=3, backend=STAGED.with_gpus(2), rank_env=only_first)
    assert gpus_of(result) == [bus_id(1), bus_id(0)]


def test_workers_share_gpus_evenly_when_asked():
    result = run(SEATS, ranks=5, backend=STAGED.with_gpus(2), env={"GDRT_WORKERS_PER_GPU": 3})
    assert Counter(gpus_of(result.succeeded_quietly())) == {bus_id(0): 2, bus_id(1): 2}


def test_ranks_beyond_the_gpus_are_host_workers_when_asked():
    result = run(SEATS, ranks=5, backend=STAGED.with_gpus(2), env={"GDRT_HOST_WORKERS": 1})
    assert gpus_of(result.succeeded_quietly()) == [bus_id(0), bus_id(1), "", ""]
