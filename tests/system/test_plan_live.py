"""`gdrt plan` on this machine and in live jobs, and the launch lines that it prints."""

import os
import re

import pytest
from launch import ALONE, HOST, MPIRUN, STAGED, run
from topologies import GDRT, Node, assert_refused, column, plan

UNBOUND = MPIRUN.with_options("--bind-to", "none")
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}


def seats(report):
    return [rank | {"host": None} for rank in report["ranks"]]


def with_program(line, program):
    assert line.endswith(" ./myapp")
    return line.removesuffix("./myapp") + program


def test_alone_it_shows_one_process_and_how_to_fill_the_machine():
    cpu = max(os.sched_getaffinity(0))
    [rank] = run(["taskset", "-c", cpu, GDRT, "plan", "--json"]).json()["ranks"]
    assert (rank["role"], rank["cpus"], rank["host"]) == ("worker", [cpu], os.uname().nodename)
    text = run([GDRT, "plan"]).succeeded_quietly().stdout
    assert "1 rank on 1 node: 1 host worker" in text and "mpirun -n " in text


@pytest.mark.parametrize("backend", [HOST, STAGED.with_gpus(3)], ids=["host", "gpus"])
def test_a_plan_for_this_machine_is_the_one_that_a_job_gets(backend):
    how = {"backend": backend, "env": {"CUDA_VISIBLE_DEVICES": "2,0,1"}}
    live = run([GDRT, "plan", "--json"], ranks=3, launcher=UNBOUND, **how).json()
    foreseen = run([GDRT, "plan", "--ranks-per-node", 3, "--json"], **how).json()
    assert seats(foreseen) == seats(live) and foreseen["warnings"] == live["warnings"]
    assert len(set(column(live, "gpu"))) == (1 if backend == HOST else 3)


def test_gpus_that_are_listed_but_not_there_are_not_idle():
    how = {"backend": STAGED.with_gpus(2), "env": {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}}
    live = run([GDRT, "plan", "--json"], ranks=3, launcher=UNBOUND, **how).json()
    assert len(set(column(live, "gpu")) - {None}) == 2 and live["warnings"] == []
    [warning] = run([GDRT, "plan", "--ranks-per-node", 2, "--json"], **how).json()["warnings"]
    assert "1 of the job's 2 GPUs" in warning


def test_one_slurm_task_that_starts_several_ranks_has_no_idle_cores():
    count = len(os.sched_getaffinity(0))
    plain = run([GDRT, "plan", "--json"], ranks=3, launcher=UNBOUND).json()
    env = {"SLURM_CPUS_PER_TASK": count, "SLURM_CPUS_ON_NODE": count}
    within = run([GDRT, "plan", "--json"], ranks=3, launcher=UNBOUND, env=env).json()
    assert seats(within) == seats(plain) and within["warnings"] == []


def test_this_machine_is_held_to_the_checks_of_a_job():
    argv = [GDRT, "plan", "--ranks-per-node", 3]
    assert_refused(run(argv, env={"GDRT_INTERFACE": "nosuch0"}), "GDRT_INTERFACE=nosuch0")
    assert_refused(run(argv, env={"HWLOC_XMLFILE": "/nonexistent.xml"}), "HWLOC_XMLFILE")
    assert_refused(run(argv, backend=STAGED.with_gpus(1)), "2 workers but only 1 GPU")


def test_under_a_launcher_only_one_rank_speaks(tmp_path):
    argv = [GDRT, "plan", "--topology", Node().write(tmp_path), "--ranks-per-node=2", "--json"]
    assert len(run(argv, ranks=2).json()["ranks"]) == 2
    assert_refused(run([GDRT, "plan"], ranks=2, env={"GDRT_BIND": "?"}), "GDRT_BIND=?")


def test_a_live_job_folds_its_nodes_by_name(srun):
    unbound = {"GDRT_BIND": "no", "GDRT_SCHEDULER_WORKS": "1"}
    result = run([GDRT, "plan"], ranks=5, launcher=srun, env=unbound).succeeded()
    lines = re.findall(r"^  ([\d,-]+) +(\S+) +worker", result.stdout, re.MULTILINE)
    assert lines == [("0", "node1"), ("4", "node1"), ("1-3", "node[2-4]")], result


@pytest.mark.parametrize("backend", [HOST, STAGED.with_gpus(3)], ids=["host", "gpus"])
def test_the_mpirun_lines_fill_this_machine(backend, tmp_path):
    foreseen = run([GDRT, "plan", "--nodes", 1, "--json"], backend=backend).json()
    nodefile = tmp_path / "node file"
    nodefile.write_text("localhost\n" * len(foreseen["ranks"]))
    env = AS_ROOT | {"PBS_NODEFILE": nodefile, "GDRT_DEVICE": None}
    for line in (foreseen["launch"]["mpirun"], foreseen["launch"]["pbs"][1]):
        argv = ["sh", "-c", with_program(line, '"$1" plan --json'), "mpirun", GDRT]
        live = run(argv, backend=backend, launcher=ALONE, env=env).json()
        assert seats(live) == seats(foreseen)
        assert not any("idle" in warning for warning in live["warnings"])


def test_the_srun_line_fills_the_nodes(srun, tmp_path):
    line = plan(Node().write(tmp_path), "--nodes", 2, "--json").json()["launch"]["srun"]
    script = with_program(line, '"$1" plan --json')
    argv = [*srun.entry(), *STAGED.wrapper(4, 4), "sh", "-c", script, "mpirun", GDRT]
    not_for_a_cluster = dict.fromkeys([*ALONE.environment(), "GDRT_DEVICE"])
    live = run(argv, env=not_for_a_cluster | srun.environment()).json()
    assert len({(rank["host"], rank["gpu"]) for rank in live["ranks"] if rank["gpu"]}) == 8
    assert not any("idle" in warning for warning in live["warnings"])


def test_the_pbs_directive_asks_for_whole_nodes(tmp_path):
    report = plan(Node().write(tmp_path), "--nodes", 3, "--json").json()
    wanted = "#PBS -l select=3:ncpus=8:mpiprocs=4:ompthreads=2:ngpus=4 -l place=scatter:excl"
    assert report["launch"]["pbs"][0] == wanted


def test_pbs_gives_no_worker_more_threads_than_cores(tmp_path):
    report = plan(Node(gpus=(0, 0)).write(tmp_path), "--json").json()
    assert column(report, "threads")[1:] == [2, 2]
    assert ":ompthreads=2:" in report["launch"]["pbs"][0]


@pytest.mark.parametrize("folder", ["/a b/it's $HOME `x` \\ *", "/a\n\x1b[2J'\\7"])
def test_a_setting_survives_the_shell(tmp_path, folder):
    result = plan(Node().write(tmp_path), GDRT_SCRATCH_DIR=folder).succeeded()
    assert "\x1b" not in result.stdout
    line = re.search(r"^  (mpirun -n .*)", result.stdout, re.MULTILINE)[1]
    words = run(["bash", "-c", f"printf '%s\\0' {line}"]).succeeded().stdout.split("\0")
    assert f"GDRT_SCRATCH_DIR={folder}" in words
