"""`gdrt plan --topology`: the plan for a node that is known only from a file."""

import os
import random
import re
from pathlib import Path

import pytest
from launch import run
from topologies import (
    GDRT,
    PLAIN_SHELL,
    Node,
    assert_refused,
    bus_id,
    column,
    plan,
    plan_json,
    uuid,
)

NODE = Node()
WORKS = {"GDRT_SCHEDULER_WORKS": "1"}


@pytest.fixture
def file(tmp_path):
    return NODE.write(tmp_path)


def table(result):
    """The cells of each line below the titles."""
    lines = result.succeeded().stdout.split("\n\n")[1].splitlines()[2:]
    return [re.split(r"\s{2,}", line.strip()) for line in lines]


def test_json_gives_each_worker_a_gpu_and_what_is_next_to_it(file):
    report = plan_json(file, 4, "--nodes", 2, **WORKS)
    assert report["warnings"] == []
    assert column(report, "rank") == list(range(8))
    assert column(report, "node") == [0] * 4 + [1] * 4
    assert column(report, "role") == ["worker"] * 8
    assert column(report, "gpu") == [bus_id(gpu) for gpu in range(4)] * 2
    assert column(report, "cpus") == [[c, c + 1, c + 8, c + 9] for c in (0, 2, 4, 6)] * 2
    assert column(report, "numa") == [[0], [0], [1], [1]] * 2
    assert column(report, "nic") == ["mlx5_0", "mlx5_0", "mlx5_1", "mlx5_1"] * 2


def test_a_scheduler_takes_no_gpu_and_one_warning_counts_those_idle(file):
    report = plan_json(file, 4, "--nodes", 16)
    assert column(report, "role") == ["scheduler"] + ["worker"] * 63
    assert column(report, "gpu").count(None) == 1
    [warning] = report["warnings"]
    assert "1 of the job's 64 GPUs is idle" in warning and "GDRT_SCHEDULER_WORKS=1" in warning
    [warning] = plan_json(file, 1, "--nodes", 3)["warnings"]
    assert "10 of the job's 12 GPUs" in warning
    assert column(plan_json(file, 1), "role") == ["worker"]


def test_without_a_count_the_nodes_are_filled(file):
    assert column(plan(file, "--json").json(), "gpu") == [None, *map(bus_id, range(4))]
    report = plan(file, "--nodes", 3, "--json").json()
    assert column(report, "gpu") == [*map(bus_id, range(4))] * 3
    assert "GDRT_SCHEDULER_WORKS=1" in report["notes"][0]


def test_settings_apply_as_in_a_job(file):
    assert column(plan_json(file, 3, GDRT_DEVICE="host"), "gpu") == [None] * 3
    assert column(plan_json(file, 9, GDRT_WORKERS_PER_GPU=2), "gpu").count(bus_id(3)) == 2
    assert column(plan_json(file, 7, GDRT_HOST_WORKERS="True"), "gpu").count(None) == 3
    assert column(plan_json(file, 3, GDRT_BIND="no"), "cpus") == [sorted(NODE.cpus())] * 3
    report = plan_json(file, 5, GDRT_INTERFACE="mlx5_1", GDRT_SCHEDULER_INTERFACE="mlx5_0")
    assert column(report, "nic") == ["mlx5_0"] + ["mlx5_1"] * 4
    assert column(plan_json(file, 5, UCX_NET_DEVICES="mlx5_1:1"), "nic") == ["mlx5_1"] * 5
    typo = plan(file, GDRT_BINDD="0").succeeded()
    assert "did you mean GDRT_BIND?" in typo.messages[0]


def test_this_machine_does_not_leak_into_the_plan_for_another(file):
    cpu = min(os.sched_getaffinity(0))
    here = {"UCX_NET_DEVICES": "lo", "SLURM_CPUS_PER_TASK": 1, "SLURM_GPUS_ON_NODE": 8}
    argv = ["taskset", "-c", cpu, GDRT, "plan", "--topology", file, "--ranks-per-node=5", "--json"]
    report = run(argv, env=PLAIN_SHELL | here).json()
    assert "UCX_NET_DEVICES=lo" in report["notes"][0]
    assert report | {"notes": []} == plan_json(file, 5)


def test_ranks_stay_inside_the_allowed_cpus(file, tmp_path):
    report = plan_json(file, 4, "--allowed-cpus", " 4 - 6, 007\r", **WORKS)
    assert sorted(column(report, "cpus")) == [[4], [5], [6], [7]]
    [warning] = report["warnings"]
    assert "no core next to their GPU" in warning
    confined = Node(allowed=(1, 5)).write(tmp_path)
    assert column(plan_json(confined, 2, **WORKS), "cpus") == [[1], [5]]


def test_cpus_that_the_node_withholds_are_left_out(file):
    file.write_text(
        re.sub('complete_cpuset=".*?"', 'complete_cpuset="0x000fffff"', file.read_text(), count=1)
    )
    report = plan_json(file, 5, "--allowed-cpus", "0-19")
    assert report["ranks"] == plan_json(file, 5)["ranks"]
    assert "CPUs 16-19 are offline or reserved" in report["notes"][0]
    assert_refused(plan(file, "--allowed-cpus", "16-19"), "offline or reserved", "0-15")
    assert_refused(plan(file, "--allowed-cpus", "0-20"), "CPU 20, which the node lacks")


def test_bound_ranks_get_the_gpus_near_their_masks(file):
    report = plan(file, "--rank-cpus", "4,12:0,8", "--json", **WORKS).json()
    assert column(report, "cpus") == [[4, 12], [0, 8]]
    assert column(report, "gpu") == [bus_id(2), bus_id(0)]
    assert any("--bind-to none" in warning for warning in report["warnings"])
    report = plan_json(file, 2, "--rank-cpus", "0-1:4-7", "--allowed-cpus", "0-5", **WORKS)
    assert column(report, "cpus") == [[0, 1], [4, 5]]
    assert "CPUs 6-7" in report["warnings"][0]


@pytest.mark.parametrize(
    ("visible", "gpus", "warning"),
    [
        ("3,0", [3, 0], None),
        (" 3, 0 ,", [3, 0], None),
        (f"{uuid(2)},{uuid(1).upper()[:12]}", [2, 1], None),
        ("0,2,-1,1", [0, 2], None),
        ("1,4,2", [1], "ends at '4'"),
        ("1,GPU-abcd,2", [1], "ends at 'GPU-abcd'"),
        (f"MIG-{uuid(3)}/1/0", [3], None),
        (f"MIG-{uuid(3)}/1/0,MIG-{uuid(3)}/2/0", [3, 3], "2 MIG slices"),
        ("", [], None),
        ("-1", [], None),
        ("NoDevFiles", [], None),
    ],
)
def test_visible_devices_are_read_as_cuda_does(file, visible, gpus, warning):
    report = plan_json(file, len(gpus) + 2, CUDA_VISIBLE_DEVICES=visible, GDRT_HOST_WORKERS=1)
    assert column(report, "gpu") == [None, *map(bus_id, gpus), None]
    assert [warning in line for line in report["warnings"]] == ([True] if warning else [])


def test_a_name_that_the_file_cannot_resolve_is_not_guessed(tmp_path):
    slice_name = "MIG-99999999-1111-2222-3333-444444444444"
    assert_refused(plan(NODE.write(tmp_path), CUDA_VISIBLE_DEVICES=slice_name), "MIG slice")
    nameless = Node(has_uuids=False).write(tmp_path)
    assert_refused(plan(nameless, CUDA_VISIBLE_DEVICES=uuid(1)), "does not record", "by number")
    one_gpu = Node(gpus=(1,)).write(tmp_path)
    assert column(plan_json(one_gpu, 1, CUDA_VISIBLE_DEVICES=slice_name), "gpu") == [bus_id(0)]


def test_gpus_without_a_back_end_are_planned_and_marked(tmp_path):
    report = plan_json(Node(vendor="1002").write(tmp_path), 5)
    assert column(report, "gpu") == [None, *map(bus_id, range(4))]
    assert "only CUDA has a back end" in report["notes"][0]


@pytest.mark.parametrize(
    ("flags", "env", "parts"),
    [
        ("--ranks-per-node 0", {}, ["--ranks-per-node is '0'", "from 1"]),
        ("--ranks-per-node -3", {}, ["--ranks-per-node is '-3'"]),
        ("--nodes 99999999999999999999", {}, ["--nodes is"]),
        ("--nodes 16000 --ranks-per-node 1000", {}, ["16000 nodes of 1000 ranks"]),
        ("--ranks-per-nod 2", {}, ["did you mean --ranks-per-node?"]),
        ("--ranks-per-node 6", {}, ["5 workers but only 4 GPUs"]),
        ("--ranks-per-node 5 --nodes 2", {}, ["node 1: ", "5 workers but only 4 GPUs"]),
        ("--allowed-cpus 0-17", {}, ["CPUs 16-17", "it has 0-15"]),
        *((f"--allowed-cpus {bad}", {}, [bad]) for bad in ("3-1", "0x3", "1,,2", "1-", "0:1")),
        ("--allowed-cpus=", {}, ["--allowed-cpus is ''", "LIST"]),
        ("--allowed-cpus 4294967297", {}, ["below 4096"]),
        ("--ranks-per-node 3 --rank-cpus 0:1", {}, ["2 lists", "is 3"]),
        ("--rank-cpus 0::1", {}, ["list 2"]),
        ("--rank-cpus 0:99", {}, ["CPU 99"]),
        ("--rank-cpus 0:5 --allowed-cpus 0-3", {}, ["CPUs 5", "only 0-3"]),
        ("--json", {"GDRT_BIND": "maybe"}, ["GDRT_BIND=maybe"]),
        ("--json", {"GDRT_INTERFACE": "hsn0"}, ["hsn0", "mlx5_0, mlx5_1"]),
        ("--json", {"GDRT_INTERFACE": "mlx5_0,hsn0"}, ["hsn0 is missing"]),
        ("--json", {"CUDA_VISIBLE_DEVICES": "7,0"}, ["'7'", "GDRT_DEVICE=host"]),
        ("--json", {"CUDA_VISIBLE_DEVICES": f"1,{uuid(1)}"}, ["twice"]),
        ("--json", {"CUDA_VISIBLE_DEVICES": "", "GDRT_DEVICE": "cuda"}, ["hides every GPU"]),
    ],
)
def test_an_impossible_request_gives_no_plan(file, flags, env, parts):
    assert_refused(plan(file, *flags.split(), **env), *parts)


@pytest.mark.parametrize("content", [None, "", "Machine (16GB)\n", "<html></html>\n", "half"])
def test_a_missing_or_broken_file_gives_no_plan(file, content):
    if content is None:
        file.unlink()
    else:
        file.write_text(file.read_text()[:2000] if content == "half" else content)
    assert_refused(plan(file, "--ranks-per-node", 1, "--json"), file, "lstopo")


def test_a_file_that_crashes_hwloc_gives_no_plan(file):
    file.write_text(re.sub(r' complete_cpuset=".*?"', "", file.read_text()))
    assert_refused(plan(file, "--ranks-per-node", 1), file, "lstopo")


def test_the_table_folds_nodes_that_are_alike(file):
    lines = table(plan(file, "--ranks-per-node", 4, "--nodes", 16))
    assert [line[:3] for line in lines[:2]] == [["0", "0", "scheduler"], ["1", "0", "worker"]]
    assert lines[4:] == [
        ["4,8,...,60", "1-15", "worker", bus_id(0), "2", "0-1,8-9", "0", "mlx5_0"],
        ["5,9,...,61", "1-15", "worker", bus_id(1), "2", "2-3,10-11", "0", "mlx5_0"],
        ["6,10,...,62", "1-15", "worker", bus_id(2), "2", "4-5,12-13", "1", "mlx5_1"],
        ["7,11,...,63", "1-15", "worker", bus_id(3), "2", "6-7,14-15", "1", "mlx5_1"],
    ]
    unfolded = plan(file, "--ranks-per-node", 4, "--nodes", 16, "--all")
    assert [line[0] for line in table(unfolded)] == [str(rank) for rank in range(64)]
    assert "warning: 1 of the job's 64 GPUs is idle" in unfolded.stdout


def test_the_table_of_300_host_workers_is_short(tmp_path):
    file = Node(cores=30, threads=1, gpus=(), cards=()).write(tmp_path)
    assert table(plan(file, "--ranks-per-node", 30, "--nodes", 10, **WORKS)) == [
        ["0-14,30-44,...,270-284", "0-9", "15 workers", "-", "2 each", "0-29", "0", "-"],
        ["15-29,45-59,...,285-299", "0-9", "15 workers", "-", "2 each", "30-59", "1", "-"],
    ]


@pytest.mark.parametrize("seed", range(12))
def test_random_nodes_get_sound_plans(tmp_path, seed):
    rng = random.Random(seed)
    sockets = rng.randint(1, 4)
    gpus = tuple(rng.choices(range(sockets), k=rng.randint(1, 6)))
    node = Node(sockets, rng.randint(6, 9), rng.randint(1, 4), gpus, tuple(range(sockets)))
    allowed = set(rng.sample(sorted(node.cpus()), rng.randint(1, len(node.cpus()))))
    allowed = rng.choice([allowed, node.cpus()])
    visible = rng.sample(range(len(gpus)), rng.randint(1, len(gpus)))
    flags = ["--allowed-cpus", ",".join(map(str, allowed))]
    env = WORKS | {"CUDA_VISIBLE_DEVICES": ",".join(map(str, visible))}
    report = plan_json(node.write(tmp_path), len(visible), *flags, **env)
    assert column(report, "gpu") == [*map(bus_id, visible)]
    for rank, gpu in zip(report["ranks"], visible, strict=True):
        assert rank["cpus"] and set(rank["cpus"]) <= allowed
        assert rank["nic"] == f"mlx5_{gpus[gpu]}"
        assert allowed != node.cpus() or set(rank["cpus"]) <= node.socket_cpus(gpus[gpu])


def real_file(name):
    path = Path(os.environ.get("GDRT_TEST_TOPOLOGIES", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"GDRT_TEST_TOPOLOGIES names no folder that holds {name}")
    return path


@pytest.mark.parametrize(
    ("name", "numa", "nics"),
    [
        ("coral-lassen.xml", [0, 0, 8, 8], [f"mlx5_{i}" for i in range(4)]),
        ("cts1-pascal.xml", [0, 0], ["mlx5_0"] * 2),
        ("g4dnmetal.xml", [0] * 4 + [1] * 4, ["rdmap197s0"] * 8),
        ("nvidiaDGX2.xml", [0] * 8 + [1] * 8, [None] * 16),
        ("eas-tioga.xml", [3, 3, 1, 1, 0, 0, 2, 2], [f"hsi{i // 2}" for i in range(8)]),
        ("epyc-corona.xml", [1, 2, 5, 7], ["mlx5_0"] * 4),
    ],
)
def test_real_nodes_are_filled(name, numa, nics):
    report = plan(real_file(name), "--json").json()
    assert column(report, "numa")[1:] == [[index] for index in numa]
    assert column(report, "nic")[1:] == nics
    assert len(set(column(report, "gpu")[1:])) == len(numa)


def test_a_real_node_follows_the_visible_devices():
    report = plan_json(real_file("g4dnmetal.xml"), 3, CUDA_VISIBLE_DEVICES="6,GPU-e5f1ef2b")
    assert column(report, "gpu") == [None, "0000:f4:00.0", "0000:19:00.0"]
    assert column(report, "numa")[1:] == [[1], [0]]
