"""`gdrt cluster`, its libraries and its clients."""

import os
import re
import signal

import pytest
from launch import BUILD, PROMPTLY, TESTS, run, start

GDRT = BUILD / "bin/gdrt"
BENCH = BUILD / "benchmarks/gdrt-bench"
TASKS = BUILD / "docs/examples/cluster_tasks.so"
CLIENT = BUILD / "docs/examples/cluster_client"
ANSWER = "871 takes 178 steps\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cluster.gdrt"


def await_cluster(job, file):
    """The id of rank 0's process."""
    job.await_output("the cluster is up", on_stderr=True)
    return int(re.findall(r"^pid (\d+)$", file.read_text(), re.MULTILINE)[0])


def compile_library(source, library, *flags):
    path = library.with_suffix(".c")
    path.write_text(f"#include <gdrt/gdrt.h>\n{source}\n")
    compiler = ["cc", "-shared", "-fPIC", "-I", TESTS.parent / "include", *flags]
    run([*compiler, path, "-o", library]).succeeded()
    return library


def bench(name, file, *flags):
    return run([BENCH, name, "--scheduler-file", file, "-c", 20_000, "--runs", 1, "--json", *flags])


@pytest.mark.parametrize(
    ("front", "ranks", "number"),
    [([], 1, signal.SIGINT), ([], 3, signal.SIGTERM), ([GDRT, "run"], 3, signal.SIGUSR1)],
    ids=["alone", "mpirun", "supervised"],
)
def test_clients_come_and_go_until_a_signal(front, ranks, number, file):
    argv = [*front, GDRT, "cluster", "--load", TASKS, f"--load={TASKS}", "--scheduler-file", file]
    with start(argv, ranks=ranks) as job:
        scheduler = await_cluster(job, file)
        for _ in range(2):
            assert run([CLIENT, file]).succeeded_quietly().stdout == ANSWER
        refused = bench("merge", file)
        assert refused.status == 1 and "--load libgdrt-bench.so" in refused.stderr, refused
        os.kill(os.getsid(scheduler) if number == signal.SIGUSR1 else scheduler, number)
        result = job.wait(PROMPTLY).succeeded()
    assert f"the cluster stops, on signal {number:d}" in result.stderr and not file.exists()


def test_the_benchmarks_use_whichever_workers_are_there(file):
    def add_worker():
        return start([GDRT, "cluster"], env={"GDRT_JOIN": file})

    with start([GDRT, "cluster", "--scheduler-file", file], ranks=2) as job:
        scheduler = await_cluster(job, file)
        with add_worker() as first:
            job.await_output("has joined", on_stderr=True)
            with add_worker() as second:
                job.await_output("has joined", 2, on_stderr=True)
                report = bench("merge", file).json()
                assert (report["workers"], report["verified"]) == (3, True)
                os.kill(first.processes()[0], signal.SIGINT)
                first.wait(PROMPTLY).succeeded()
                for name in ("merge", "groupby", "sort"):
                    report = bench(name, file, "--all-to-all").json()
                    assert (report["workers"], report["verified"]) == (2, True)
                    assert len(report["pairs"]) == 2
                os.kill(scheduler, signal.SIGTERM)
                second.wait(PROMPTLY).succeeded()
        job.wait(PROMPTLY).succeeded()


def test_a_library_s_openmp_gets_the_worker_s_threads(file, tmp_path):
    source = """
        #include <omp.h>
        static gdrt_status_t count(gdrt_task_t *task) {
            uint64_t threads = omp_get_max_threads();
            omp_set_num_threads(7);
            return gdrt_task_return(task, &threads, sizeof threads);
        }
        gdrt_status_t gdrt_library_init(void) { return gdrt_register("collatz", count); }
    """
    library = compile_library(source, tmp_path / "team.so", "-fopenmp")
    argv = [GDRT, "cluster", "--load", library, "--scheduler-file", file]
    with start(argv, env={"OMP_NUM_THREADS": 3}) as job:
        await_cluster(job, file)
        assert run([CLIENT, file]).succeeded_quietly().stdout == "1 takes 3 steps\n"


def test_an_idle_cluster_stops(launcher, file):
    argv = [
        GDRT,
        "cluster",
        "--load",
        TASKS,
        "--load",
        "libgdrt-bench.so",
        "--idle-timeout",
        "0.5s",
    ]
    ranks = 1 if launcher.name == "alone" else 2
    result = run(argv, ranks=ranks, launcher=launcher, env={"GDRT_SCHEDULER_FILE": file})
    assert "it has been idle for 0.5 s" in result.succeeded().stderr and not file.exists()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (None, "cannot open shared object file"),
        ("int other;", "it does not export gdrt_library_init"),
        ("gdrt_status_t gdrt_library_init(void) { return GDRT_OK; }", "has registered no kind"),
        ("gdrt_status_t gdrt_library_init(void) { return 6; }", "has failed with status 6"),
        ('gdrt_status_t gdrt_library_init(void) { return gdrt_register("k", 0); }', "'k' is NULL"),
        ("int f(void); gdrt_status_t gdrt_library_init(void) { return f(); }", "undefined symbol"),
    ],
)
def test_a_bad_library_fails_the_start_with_one_line(source, reason, file, tmp_path):
    if source:
        compile_library(source, tmp_path / "bad.so")
    argv = ["env", "-C", tmp_path, GDRT, "cluster", "--load", "bad.so", "--scheduler-file", file]
    result = run(argv, ranks=1 if source else 2)
    assert result.status == 1 and len(result.messages) == 1 and not file.exists(), result
    assert "cannot load bad.so: " in result.cause and reason in result.cause


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "needs --scheduler-file FILE"), (["--idle-timeout", "soon"], "must be a time")],
)
def test_a_bad_command_line_is_refused(flags, message):
    result = run([GDRT, "cluster", *flags])
    assert result.status == 2 and message in result.stderr, result
