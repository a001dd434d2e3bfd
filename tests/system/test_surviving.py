"""What a death costs under `gdrt run`, and what cannot be survived."""

import re
import time

import pytest
from cluster import slurm_cluster
from launch import MPIRUN, PROMPTLY, SANITIZED, STAGED, TIMEOUT
from scene import LOSS, Scene, kill_node, supervised

WITH_PEERS = pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
OK, INVALID, TASK, LOST = 0, 1, 2, 7
WORKERS, VICTIM = 3, 1


@pytest.fixture
def scene(tmp_path, flags):
    with Scene(tmp_path, flags, "jobs/survivors") as scene:
        yield scene


def play(scene, *arguments, restarts=None, launcher=MPIRUN, **how):
    __tracebackhide__ = True
    how = {"ranks": WORKERS + 1, "launcher": launcher} | how
    with scene.start(arguments, supervised(restarts), **how) as job:
        result = job.wait(TIMEOUT)
        scene.check_nothing_is_left(result, launcher)
    return result


def outcomes(result, name):
    lines = re.findall(rf"^{name}: (\d+) (.*)", result.stdout, re.MULTILINE)
    return [(int(status), message) for status, message in lines]


def check_failure(result, name, status, *words):
    __tracebackhide__ = True
    ((actual, message),) = outcomes(result, name)
    assert actual == status and all(word in message for word in words), result


def check_the_job_went_on(result):
    __tracebackhide__ = True
    assert outcomes(result.succeeded(), "later") == [(OK, "")], result


def check_only_the_victims_large_result_was_made_again(scene, result, small_runs=1):
    # Each worker makes a large result, one small enough for rank 0 to keep, and one never read.
    runs = [[scene.flags.counter(f"made.{3 * w + i}") for i in range(3)] for w in range(WORKERS)]
    assert runs == [[1, 1, 1], [2, small_runs, 1], [1, 1, 1]], result
    assert len(result.records("process")) == 1 + WORKERS + 1, result
    assert [int(loss["rank"]) for loss in LOSS.finditer(result.stderr)] == [VICTIM + 1], result


@WITH_PEERS
def test_a_death_costs_only_its_work(scene, launcher):
    result = play(scene, "cost", launcher=launcher).succeeded()
    check_only_the_victims_large_result_was_made_again(scene, result)


def test_so_does_a_gpu_workers(scene):
    result = play(scene, "cost", backend=STAGED).succeeded()
    # A result on a GPU stays there, however small.
    check_only_the_victims_large_result_was_made_again(scene, result, small_runs=2)


@WITH_PEERS
def test_a_killed_worker_is_noticed_within_two_seconds(scene, launcher):
    """With no heartbeats, and no heir to bring the news."""
    how = {"ranks": WORKERS + 1, "launcher": launcher, "env": {"GDRT_LIVENESS_TIMEOUT": 0}}
    with scene.start(["deaths", 1, 1], supervised(restarts=0), **how) as job:
        job.await_output(LOSS.pattern, timeout=TIMEOUT, on_stderr=True)
        noticed_at = time.monotonic()
        (death,) = job.wait(TIMEOUT).succeeded().records("dying")
    assert noticed_at - death.at < (PROMPTLY if SANITIZED else 2)


@WITH_PEERS
def test_the_heir_has_the_workers_place_broadcast_set_up_and_pinned_tasks(scene, launcher):
    result = play(scene, "heir", launcher=launcher).succeeded()
    for worker in range(WORKERS):
        before, after = result.records("reader", worker=worker)
        assert (before.node, before.host) == (after.node, after.host), result
        assert (before.pid != after.pid) == (worker == VICTIM), result
        assert scene.flags.counter(f"set-up.{worker}") == (2 if worker == VICTIM else 1)
        assert scene.flags.counter(f"tear-down.{worker}") == 1
    assert "has not run task 'read_broadcast', since gdrt_run_per_worker" in result.stderr


@pytest.mark.parametrize(
    ("kind", "allowed", "names"), [("own", 2, ["'poison'"]), ("shared", 1, ["'square'", "1234"])]
)
def test_a_task_that_kills_workers_fails_by_name_and_no_other_does(scene, kind, allowed, names):
    result = play(scene, "killer", kind, restarts=5, env={"GDRT_ALLOWED_DEATHS": allowed})
    check_the_job_went_on(result)
    check_failure(result, "killer", TASK, *names, "GDRT_ALLOWED_DEATHS")
    check_failure(result, "dependant", TASK, *names)
    # The first death counts against no task if the worker had several.
    assert scene.flags.counter("killer.0") in (allowed + 1, allowed + 2)


def test_data_that_was_put_is_kept_for_rebuilding(scene):
    result = play(scene, "source", "put").succeeded()
    assert outcomes(result, "reader") == outcomes(result, "result") == [(OK, "")], result


@pytest.mark.parametrize(
    ("source", "env", "why"),
    [("put", {"GDRT_LINEAGE_MEMORY": "1MiB"}, "GDRT_LINEAGE_MEMORY"), ("lent", {}, "withdrawn")],
)
def test_what_cannot_be_rebuilt_fails_with_the_reason(scene, source, env, why):
    result = play(scene, "source", source, env=env)
    check_the_job_went_on(result)
    for name in ("reader", "result"):
        check_failure(result, name, LOST, why)


def test_a_multi_rank_task_is_refused(scene):
    result = play(scene, "multi-rank")
    check_the_job_went_on(result)
    check_failure(result, "multi-rank", INVALID, "'identify'", "n_ranks", "gdrt run")


@pytest.mark.parametrize("restarts", [0, 2])
def test_when_restarts_run_out_only_pinned_tasks_fail(scene, restarts):
    result = play(scene, "deaths", restarts + 1, 1, restarts=restarts)
    check_the_job_went_on(result)
    assert [status for status, _ in outcomes(result, "death")] == [OK] * restarts + [LOST], result
    check_failure(result, "pinned", LOST, "the worker that it is for", "rank 1")
    assert len(result.records("process")) == 1 + WORKERS + restarts, result


@WITH_PEERS
def test_with_no_worker_left_tasks_fail_and_do_not_wait(scene, launcher):
    result = play(scene, "deaths", 1, WORKERS, restarts=0, launcher=launcher).succeeded()
    check_failure(result, "later", LOST, "worker")


@WITH_PEERS
def test_the_status_is_the_drivers(scene, launcher):
    assert play(scene, "status", 7, launcher=launcher).status == 7


@WITH_PEERS
def test_the_schedulers_death_ends_the_job(scene, launcher):
    with scene.start(["hold", "die"], supervised(), ranks=6, launcher=launcher) as job:
        job.await_output("^holding", timeout=TIMEOUT)
        result = job.wait(PROMPTLY)
        assert result.status != 0 and "rank 0" in result.stderr, result
        scene.check_no_process_is_left(result)


def test_so_does_the_loss_of_its_node(scene):
    with slurm_cluster(nodes=3) as cluster:
        how = {"ranks": 5, "launcher": cluster.with_options("--no-kill")}
        with scene.start(["hold"], supervised(), {"GDRT_LIVENESS_TIMEOUT": "1s"}, **how) as job:
            job.await_output("^holding", timeout=TIMEOUT)
            kill_node(cluster, 1)
            result = job.wait(2 * PROMPTLY)
            assert result.status != 0 and "rank 0 (node1)" in result.stderr, result
            scene.check_no_process_is_left(result)
