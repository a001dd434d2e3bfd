"""The scripts in docs/examples/jobs, unchanged, at sizes that the test Slurm can hold."""

import os
import re
import subprocess
import time
from collections import Counter

import pytest
from cluster import ANY_INTERFACE, bytes_received, login_node, slurm_cluster
from job import Result, wait_until
from launch import BUILD, HOST, MINI_SLURM, PROGRESS, STAGED, TESTS, TIMEOUT, run

JOBS = TESTS.parent / "docs/examples/jobs"
EXAMPLES = BUILD / "docs/examples"
# The scripts choose the device, and the tests have more threads than cores.
SUBMITTER = {"BUILD": BUILD, "GDRT_DEVICE": None, "OMP_WAIT_POLICY": "passive"}
SMALL_JOIN = ["-c", 10_000, "--runs", 1, "--json"]
SMALL_POOLS = {"backend": STAGED.with_gpus(4), "env": {"GDRT_DEVICE_MEMORY": "256MB"}}


@pytest.fixture(scope="module")
def cluster():
    with slurm_cluster(nodes=3, links=["hsn0", "ib0"]) as launcher:
        yield launcher


def on_login_node(cluster, argv, env=None, backend=HOST):
    how = {"launcher": login_node(cluster), "backend": backend, "env": SUBMITTER | (env or {})}
    return run([*ANY_INTERFACE, *argv], **how)


class Batch:
    """A job that sbatch has submitted. Its options override the script's."""

    def __init__(self, cluster, folder, script, options, arguments, prefix=(), **how):
        self._cluster, self._script = cluster, script
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        sbatch = ["sbatch", "--parsable", f"--output={self._stdout}", f"--error={self._stderr}"]
        argv = [*prefix, *sbatch, *options, JOBS / script, *arguments]
        self.id = on_login_node(cluster, argv, **how).succeeded().stdout.strip()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cancel()

    def _slurm(self, *argv):
        env = os.environ | self._cluster.environment()
        command = [*self._cluster.entry(), *argv]
        return subprocess.check_output(command, env=env, text=True, timeout=60)

    def cancel(self):
        self._slurm("scancel", "--quiet", self.id)

    def control(self, *argv):
        self._slurm(*argv, self.id)

    def restart_when_requeued(self):
        """Slurm would hold it back for two minutes."""

        def is_requeued():
            time.sleep(0.2)
            return "JobState=PENDING" in self._slurm("scontrol", "show", "job", self.id)

        assert wait_until(is_requeued, TIMEOUT), self._stderr.read_text()
        time.sleep(2)  # a node refuses a launch in the second in which it has revoked that job
        self._slurm("scontrol", "update", f"job={self.id}", "StartTime=now")

    def _status(self):
        record = self._slurm("scontrol", "show", "job", self.id)
        if re.search("JobState=(PENDING|CONFIGURING|RUNNING|COMPLETING)", record):
            time.sleep(0.2)  # asking is not cheap
            return None
        return re.search(r"ExitCode=(\d+):(\d+)", record)

    def wait(self):
        ended = wait_until(self._status, TIMEOUT)
        assert ended, f"{self._script} was still running after {TIMEOUT} s"
        status = int(ended[1]) or -int(ended[2])
        stderr = re.sub(PROGRESS, "", self._stderr.read_text(), flags=re.MULTILINE)
        return Result(self._script, status, self._stdout.read_text(), stderr, 0)


@pytest.fixture
def sbatch(cluster, tmp_path):
    def submit_and_wait(script, options, arguments, **how):
        with Batch(cluster, tmp_path, script, options, arguments, **how) as job:
            return job.wait()

    return submit_and_wait


def example(name):
    if not (EXAMPLES / name).exists():
        pytest.skip(f"this build has no compiler for {name}")
    return EXAMPLES / name


def assert_joined_on_gpus(result, workers):
    report = result.json()
    assert not result.messages, result
    assert (report["workers"], report["device"], report["verified"]) == (workers, "cuda", True)
    assert len({(worker["host"], worker["gpu"]) for worker in report["placement"]}) == workers
    return report


def test_the_merge(cluster, sbatch):
    before = bytes_received(cluster)
    assert_joined_on_gpus(sbatch("merge.sbatch", ["--nodes=2"], SMALL_JOIN, **SMALL_POOLS), 8)
    traffic = bytes_received(cluster) - before
    assert traffic["hsn0"] > 32 * 10_000 > traffic["ib0"]


@pytest.mark.long
def test_the_merge_on_all_its_64_gpus(tmp_path):
    with (
        slurm_cluster(nodes=16, links=["hsn0"]) as cluster,
        Batch(cluster, tmp_path, "merge.sbatch", [], SMALL_JOIN, **SMALL_POOLS) as job,
    ):
        assert_joined_on_gpus(job.wait(), 64)


def test_the_swarm(sbatch, tmp_path):
    sizes, env = [12, 5, 4096], {"GDRT_CHECKPOINT_DIR": tmp_path / "saved"}
    serial = run([example("swarm"), "--serial", *sizes]).succeeded().stdout
    result = sbatch("swarm.sbatch", ["--ntasks=10"], sizes, env=env)
    assert result.succeeded_quietly().stdout == serial


@pytest.mark.parametrize("how", ["pre-empted", "drained"])
def test_the_swarm_is_requeued_and_repeats_only_what_was_in_flight(cluster, tmp_path, how):
    workers, sizes, tally = 3, [24, 8, 3_000_000], tmp_path / "tally"
    n_tasks = sizes[0] * sizes[1]
    serial = run([example("swarm"), "--serial", *sizes]).succeeded().stdout
    env = {"GDRT_CHECKPOINT_DIR": tmp_path / "saved", "SWARM_TALLY": tally}
    tally.touch()
    with Batch(cluster, tmp_path, "swarm.sbatch", [f"--ntasks={workers}"], sizes, env=env) as job:
        assert wait_until(lambda: len(tally.read_text().splitlines()) > 40, TIMEOUT)
        job.control(
            *(["scontrol", "requeue"] if how == "pre-empted" else ["scancel", "-s", "USR1"])
        )
        job.restart_when_requeued()
        result = job.wait().succeeded()
    runs = Counter(tally.read_text().splitlines())
    print(f"{runs.total() - n_tasks} of {n_tasks} tasks were repeated")
    assert result.stdout.splitlines()[-1] == serial.splitlines()[-1], result
    assert "gdrt: resuming from" in result.stderr, result
    # In flight on each worker: the two that it has been sent, and one on its way to the log.
    assert 0 <= runs.total() - n_tasks <= (3 * workers if how == "pre-empted" else 0), result


SMALL_DGX = ["--ntasks-per-node=4", "--gpus-per-node=4"]


def test_the_dgx_job(sbatch):
    how = {"backend": STAGED.with_gpus(4), "env": {"GDRT_ALLOW_TCP": "yes"}}
    assert_joined_on_gpus(sbatch("dgx.sbatch", SMALL_DGX, SMALL_JOIN, **how), 8)


def test_the_dgx_job_refuses_to_run_without_infiniband(sbatch):
    result = sbatch("dgx.sbatch", SMALL_DGX, SMALL_JOIN, backend=STAGED.with_gpus(4))
    assert result.status > 0 and not result.stdout, result
    assert "GDRT_ALLOW_TCP" in result.messages[0]


def one_gpu(cluster, tmp_path, arguments):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    how = {"prefix": ["env", f"TMPDIR={scratch}"], "backend": STAGED.with_gpus(1)}
    return scratch, Batch(cluster, tmp_path, "one-gpu.sbatch", ["--mem=1G"], arguments, **how)


def test_one_gpu_of_a_shared_node(cluster, tmp_path):
    scratch, job = one_gpu(cluster, tmp_path, SMALL_JOIN)
    with job:
        assert_joined_on_gpus(job.wait(), 1)
    assert not any(scratch.iterdir())


def test_a_job_that_slurm_ends_leaves_its_scratch_clean(cluster, tmp_path):
    scratch, job = one_gpu(cluster, tmp_path, ["-c", 100_000, "--runs", 1000])
    with job:
        (folder,) = wait_until(lambda: list(scratch.iterdir()), TIMEOUT)
        (folder / "staged").touch()
        job.cancel()
        assert job.wait().status != 0
    assert not any(scratch.iterdir())


def test_the_particle_code(sbatch):
    example("particles_cuda")
    plain = run([example("particles_plain"), 5000, 8], ranks=3).succeeded().stdout
    options = ["--nodes=2", "--ntasks-per-node=2", "--gpus-per-node=2", "--cpus-per-task=1"]
    result = sbatch("particles.sbatch", options, [5000, 8, 1], backend=STAGED.with_gpus(2))
    assert result.succeeded_quietly().stdout == plain


def pbs_variables(tmp_path):
    """Only its variables are PBS's. mpirun reaches the nodes as it would by ssh."""
    nodes = tmp_path / "nodes"
    nodes.write_text("node1\nnode1\nnode2\nnode2\nnode3\nnode3\n")
    return {
        "PBS_JOBID": "1.login",
        "PBS_NODEFILE": nodes,
        "PBS_O_WORKDIR": tmp_path,
        "OMPI_MCA_plm_rsh_agent": f"{MINI_SLURM} ssh",
        "OMPI_MCA_plm_rsh_no_tree_spawn": 1,
        "PRTE_MCA_plm_ssh_agent": f"{MINI_SLURM} ssh",
        "PRTE_MCA_plm_ssh_no_tree_spawn": 1,
    }


def test_the_pbs_swarm_submits_itself_again_at_its_deadline(cluster, tmp_path):
    sizes, qsub = [12, 25, 1_000_000], tmp_path / "qsub"
    qsub.write_text('#!/bin/sh\necho "qsub $* after $SWARM_RERUNS" >&2\n')
    qsub.chmod(0o755)
    env = pbs_variables(tmp_path) | {"SWARM_SIZES": " ".join(map(str, sizes))}
    env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}
    first = on_login_node(cluster, [JOBS / "swarm.pbs"], env | {"GDRT_DEADLINE": "0.2s"})
    assert first.status == 75 and "swarm.pbs after 1" in first.stderr, first
    second = on_login_node(cluster, [JOBS / "swarm.pbs"], env).succeeded()
    serial = run([example("swarm"), "--serial", *sizes]).succeeded().stdout
    assert second.stdout.splitlines()[-1] == serial.splitlines()[-1] and "qsub" not in second.stderr


def test_the_pbs_job(cluster, tmp_path):
    env = pbs_variables(tmp_path)
    nodes = env["PBS_NODEFILE"]
    result = on_login_node(cluster, [JOBS / "sweep.pbs", 2, 0, 1, 10], env).succeeded()
    assert not result.messages, result  # mpirun may warn that it has lost a race with its agent
    alone = run([example("sweep"), 2, 0, 1, 10], ranks=3).succeeded()
    assert result.records("solution") == alone.records("solution") != []
    seats = re.findall(r"^ *(\d) +(node\d) .*\bib0\b", result.stdout, re.MULTILINE)
    assert seats == [(str(rank), node) for rank, node in enumerate(nodes.read_text().split())], (
        result
    )


def test_the_guide_links_every_script():
    guide = (TESTS.parent / "docs/launching.md").read_text()
    assert set(re.findall(r"\(examples/jobs/(.+?)\)", guide)) == set(os.listdir(JOBS))
