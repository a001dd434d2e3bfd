"""The GPU and CPUs that the ranks of a running job really have, and what it says about them."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest
from cluster import login_node, slurm_cluster
from launch import HOST, MPIRUN, PROMPTLY, STAGED, TESTS, program, run

SEATS = [program("jobs/seats"), "show"]
UNBOUND = MPIRUN.with_options("--bind-to", "none")
SCHEDULER_WORKS = {"GDRT_SCHEDULER_WORKS": 1}
FOUR_GPUS = STAGED.with_gpus(4)
CPUS = sorted(os.sched_getaffinity(0))[:2]


def count_cores():
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({Path(siblings.format(cpu)).read_text() for cpu in os.sched_getaffinity(0)})


needs_two_cores = pytest.mark.skipif(count_cores() < 2, reason="needs two cores")


def bus_id(index):
    """Of an emulated GPU."""
    return f"0000:{0x0A + 0x10 * index:02X}:00.0"


def workers_of(result):
    return sorted(result.succeeded().records("worker"), key=lambda worker: worker.rank)


def gpus_of(result):
    return [worker.gpu for worker in workers_of(result)]


def cpus_of(record):
    return [int(cpu) for cpu in str(record.cpus).split(",")]


def assert_own_gpus(result, count):
    __tracebackhide__ = True
    gpus = [(worker.host, worker.gpu) for worker in workers_of(result)]
    assert len(set(gpus)) == len(gpus) == count and all(gpu for _, gpu in gpus), result


def assert_one_message(result, *parts):
    __tracebackhide__ = True
    assert len(result.messages) == 1, result
    assert all(part in result.messages[0] for part in parts), result


# GPUs from Slurm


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


# CPUs, on a made-up machine of two sockets. Each has one of this machine's CPUs, and one GPU.


def bitmap(*indexes):
    digits = f"{sum(1 << index for index in indexes):0{max(indexes) // 32 * 8 + 8}x}"
    return ",".join(f"0x{digits[at : at + 8]}" for at in range(0, len(digits), 8))


def element(kind, index, cpus, numa, content="", scopes=("", "complete_")):
    sets = (f'{s}cpuset="{bitmap(*cpus)}" {s}nodeset="{bitmap(*numa)}"' for s in scopes)
    return f'<object type="{kind}" os_index="{index}" {" ".join(sets)}>{content}</object>'


def socket(index, gpu):
    where = [CPUS[index]], [index]
    core = element("Core", index, *where, element("PU", CPUS[index], *where))
    card = (
        f'<object type="PCIDev" pci_busid="{bus_id(gpu).lower()}" '
        'pci_type="0302 [10de:20b0] [10de:134f] a1"/>'
    )
    return element("Package", index, *where, element("NUMANode", index, *where) + core + card)


@pytest.fixture
def crossed(tmp_path):
    """Runs a job on the made-up machine, where GPU 0 is next to the second CPU."""
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    sockets = socket(0, gpu=1) + socket(1, gpu=0)
    machine = element("Machine", 0, CPUS, [0, 1], sockets, ("", "complete_", "allowed_"))
    path = tmp_path / "node.xml"
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="2.0">{machine}</topology>\n'
    )

    def run_there(masks, backend=None, **how):
        """A rank for each mask. A shell stays its parent, as if the job had no other CPUs."""
        cases = " ".join(f"{r}) cpus={','.join(map(str, m))};; " for r, m in enumerate(masks))
        script = (
            f"case ${{PMIX_RANK:-0}} in {cases} esac; "
            'taskset -pc $cpus $$ >/dev/null && HWLOC_XMLFILE=$0 "$@"; exit'
        )
        return run(
            ["sh", "-c", script, path, *SEATS],
            ranks=len(masks),
            launcher=UNBOUND if len(masks) > 1 else None,
            backend=backend or STAGED.with_gpus(2),
            **how,
        ).succeeded()

    return run_there


def seats_of(result):
    return [(worker.gpu, cpus_of(worker)) for worker in workers_of(result)]


def test_unbound_workers_move_to_their_gpus(crossed):
    result = crossed([CPUS] * 3).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS[1:]), (bus_id(1), CPUS[:1])]


def test_bound_workers_get_the_gpus_next_to_them(crossed):
    result = crossed([CPUS, CPUS[:1], CPUS[1:]]).succeeded_quietly()
    assert seats_of(result) == [(bus_id(1), CPUS[:1]), (bus_id(0), CPUS[1:])]


def test_workers_stay_off_the_cores_of_another_job(crossed):
    result = crossed([CPUS[:1]] * 3)
    assert sorted(seats_of(result)) == [(bus_id(0), CPUS[:1]), (bus_id(1), CPUS[:1])]
    assert_one_message(result, "warning", "1 of this node's 2 workers", bus_id(0).lower())


def test_the_scheduler_takes_the_cores_that_no_worker_needs(crossed):
    result = crossed([CPUS] * 2, env={"CUDA_VISIBLE_DEVICES": 0}).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS[1:])]
    assert cpus_of(result.records("driver")[0]) == CPUS[:1]


def test_host_workers_split_a_shared_mask(crossed):
    result = crossed([CPUS] * 3, HOST).succeeded_quietly()
    assert sorted(seats_of(result)) == [("", CPUS[:1]), ("", CPUS[1:])]


def test_more_gpus_than_cores(crossed):
    result = crossed([CPUS] * 5, FOUR_GPUS)
    assert_own_gpus(result, 4)
    assert all(set(cpus) <= set(CPUS) for _, cpus in seats_of(result))
    assert {worker.team for worker in workers_of(result)} == {1}


def test_binding_can_be_switched_off(crossed):
    result = crossed([CPUS] * 3, env={"GDRT_BIND": "no"}).succeeded_quietly()
    assert seats_of(result) == [(bus_id(0), CPUS), (bus_id(1), CPUS)]
    assert all(cpus_of(thread) == CPUS for thread in result.records("thread"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_thread_stays_inside_the_users_mask(ranks):
    result = run(["taskset", "-c", CPUS[-1], *SEATS], ranks=ranks).succeeded()
    threads = result.records("thread")
    assert len(threads) > 2 * ranks and all(cpus_of(each) == CPUS[-1:] for each in threads), result


def test_openmp_teams_that_overlap_are_reported():
    openmp = program("jobs/openmp")
    if not openmp.exists():
        pytest.skip("the compiler has no OpenMP")
    env = {"OMP_PROC_BIND": "true"}
    result = run([openmp, "teams", "cold"], ranks=3, launcher=UNBOUND, env=env).succeeded()
    assert_one_message(result, "warning", "same CPUs", "OMP_PROC_BIND")


# mpirun


@needs_two_cores
def test_mpiruns_default_binding_is_widened_where_it_is_known_to_be_that():
    marks = run(["env"], launcher=MPIRUN).succeeded().stdout
    result = run(SEATS, launcher=MPIRUN)
    (worker,) = workers_of(result)
    if "OMPI_MCA_orte_bound_at_launch" in marks:
        assert worker.team == count_cores() and not result.stderr, result
    else:
        assert worker.team == 1
        assert_one_message(result, "--bind-to none")


@needs_two_cores
def test_a_binding_that_was_asked_for_is_kept_and_idle_cores_are_counted():
    result = run(SEATS, launcher=MPIRUN.with_options("--bind-to", "core"))
    assert workers_of(result)[0].team == 1
    idle = f"{count_cores() - 1} of this node's {count_cores()} cores idle"
    assert_one_message(result, "warning", idle, "--bind-to none")


def test_a_pbs_job_that_never_left_its_first_node(tmp_path):
    nodes = tmp_path / "nodes"
    nodes.write_text("".join(f"node{n}\n" * 8 for n in range(25)))
    result = run(SEATS, ranks=4, env={"PBS_NODEFILE": nodes}).succeeded()
    assert_one_message(result, "4 ranks on 1 of 25 nodes", "--hostfile $PBS_NODEFILE")
    result = run(SEATS, ranks=4, backend=STAGED.with_gpus(2), env={"PBS_NODEFILE": nodes})
    assert result.status > 0, result
    assert_one_message(result, "2 GPUs", "25 nodes", "4 of its 4", "--hostfile $PBS_NODEFILE")
