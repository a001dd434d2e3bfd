"""On the test Slurm, a job loses a whole node, or a second job that had joined it."""

import pytest
from cluster import slurm_cluster
from launch import TIMEOUT
from scene import LOSS, Scene, kill_node, on_login_node, supervised

LONG = pytest.mark.long
ROWS = 50_000


@pytest.fixture
def scene(tmp_path, flags):
    with Scene(tmp_path, flags, "faults/faults") as scene:
        yield scene


def with_a_held_worker(workload):
    """Away from rank 0's node, one stands still in mid-round, once those there have done work."""
    return [workload, 1, ROWS, "hold,send,300,0" if workload == "join" else "hold,task,100,0"]


def check_the_answer(scene, job, held_round):
    scene.flags.raise_flag("enough")
    result = job.wait(TIMEOUT).succeeded()
    (right,) = result.records("right")
    assert int(held_round) < right.rounds, result
    return result


@pytest.mark.parametrize("workload", ["join", pytest.param("chains", marks=LONG)])
def test_a_whole_node_is_killed(scene, workload):
    with slurm_cluster(nodes=3) as cluster:
        how = {"ranks": 6, "launcher": cluster.with_options("--no-kill")}
        env = {"GDRT_LIVENESS_TIMEOUT": "2s"}
        with scene.start(with_a_held_worker(workload), supervised(), env, **how) as job:
            ((node, held_round),) = job.await_output(r"^fault .*host=node(\d) .*round=(\d+) ")
            kill_node(cluster, node)
            result = check_the_answer(scene, job, held_round)
            scene.check_no_process_is_left(result)
    assert [loss["host"] for loss in LOSS.finditer(result.stderr)] == [f"node{node}"] * 2, result


@pytest.mark.parametrize(
    ("first", "second", "scancel", "workload"),
    [
        ("plain", "plain", "", "large-map"),
        ("supervised", "plain", "--signal=KILL", "join"),
        pytest.param("plain", "plain", "--signal=KILL", "nested", marks=LONG),
        pytest.param("plain", "supervised", "", "join", marks=LONG),
        pytest.param("supervised", "plain", "", "chains", marks=LONG),
        pytest.param("supervised", "supervised", "", "broadcast", marks=LONG),
    ],
)
def test_a_second_job_takes_work_and_is_cancelled(
    scene, srun, tmp_path, first, second, scancel, workload
):
    prefixes = {"plain": [], "supervised": supervised()}
    arguments, file = with_a_held_worker(workload), tmp_path / "scheduler.json"
    hosts = {"ranks": 3, "launcher": srun.on_nodes(1).with_options("--nodelist=node1")}
    options = ["--nodelist=node2,node3", "--job-name=guests"]
    guests = {"ranks": 3, "launcher": srun.on_nodes(2).with_options(*options)}
    with (
        scene.start(arguments, prefixes[first], {"GDRT_SCHEDULER_FILE": file}, **hosts) as job,
        scene.start(arguments, prefixes[second], {"GDRT_JOIN": file}, **guests) as second_job,
    ):
        (held_round,) = second_job.await_output(r"^fault .*round=(\d+) ")
        on_login_node(srun, f"scancel {scancel} --name=guests")
        scene.flags.raise_flag("go.0")
        second_job.wait(TIMEOUT)
        result = check_the_answer(scene, job, held_round)
        scene.check_no_process_is_left(result)
    assert not file.exists()
