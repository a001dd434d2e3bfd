"""What a job says on stderr: its start, its progress, its summary, and why it is stuck."""

import os
import re
import signal
import sys

import pytest
from job import wait_until
from launch import TIMEOUT, program, run, start
from watching import SMALL_BUDGET, WATCHED, facts_of_trace, has_control_characters, holding, let_go

UNFILTERED = {"GDRT_PROGRESS": "auto"}
ON_A_TERMINAL = [
    sys.executable,
    "-c",
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))",
]


def test_a_short_run_is_quiet():
    run([WATCHED, "naps", 4, 1], ranks=3, env=UNFILTERED).succeeded_quietly()


def test_the_first_line_tells_of_ranks_nodes_devices_and_transports(srun, backend):
    env = UNFILTERED | {"GDRT_LOG": "info"}
    result = run([WATCHED, "relay"], ranks=4, launcher=srun, backend=backend, env=env).succeeded()
    line = (
        f"gdrt: watched started with 4 ranks on 4 nodes; 3 {backend.device} workers; transports: "
    )
    assert [each for each in result.messages if each.startswith(line) and "tcp" in each]


def test_a_batch_log_gets_plain_lines(flags):
    with holding("stuck", flags, UNFILTERED, ranks=2) as job:
        job.await_output(r"^gdrt: after 1\d.* s: 0 of 2 tasks", on_stderr=True)
        result = let_go(job, flags)
    assert "started with 2 ranks on 1 node" in result.messages[0]
    assert not has_control_characters(result.stderr)


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_terminal_gets_a_bar_with_rate_and_time_left(ranks):
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    argv = [*ON_A_TERMINAL, *launch, WATCHED, "naps", 80, 50]
    shown = run(argv, env=UNFILTERED | {"TERM": "xterm"}).succeeded().stdout
    assert re.search(r"\[#+-+\] +\d+%  \d+ of 80 tasks, \d+/s, \d+ s left", shown)


def test_the_log_can_be_switched_off():
    env = {"GDRT_LOG": "off", "GDRT_PROGRESS": "bar", "GDRT_STALL_TIMEOUT": "1s"}
    run([WATCHED, "naps", 1, 3000], env=env).succeeded_quietly()


def test_the_summary_has_kinds_workers_bytes_and_memory(flags):
    with holding("eventful", flags, {"GDRT_SUMMARY": "1"} | SMALL_BUDGET) as job:
        log = let_go(job, flags).stderr
    assert "summary: 56 tasks done and 1 failed in " in log
    assert re.search(r"kind 'nap': 24 done; .* in all, mean .*, longest 1", log)
    assert re.search(r"workers: busy for \d+% of the time; from \d+% on rank", log)
    assert re.search(r"bytes moved: 31 MiB between ranks, \d+ MiB spilled to disk", log)
    assert re.search(r"peak memory: host .* of 64 MiB on rank 1", log)
    assert "kind '</script><b id=\"odd\">'\\x0a\\x1b[31m" in log
    assert not has_control_characters(log)


def pid_of_holder(job):
    pattern = r"rank 1 \S+ has been running task 'hold' for .* \(pid (\d+)\)"
    return int(job.await_output(pattern, on_stderr=True)[0])


def test_a_stall_report_says_who_runs_what_and_who_waits(flags):
    with holding("stuck", flags, {"GDRT_STALL_TIMEOUT": "2s"}, ranks=3) as job:
        assert pid_of_holder(job) in job.processes()
        waits = "the driver waits for task 'nothing', .*which needs task 'hold', which is on rank 1"
        job.await_output(waits, on_stderr=True)
        log = let_go(job, flags).stderr
    assert "warning: stall report: no task has ended and no data has moved for " in log
    assert "2 tasks pending, 1 of 2 workers idle" in log


def test_it_points_to_a_buffer_that_has_not_come_back(flags):
    with holding("lent", flags, {"GDRT_STALL_TIMEOUT": "1s"}, ranks=2) as job:
        job.await_output("the driver is waiting .* has withdrawn a buffer", on_stderr=True)
        let_go(job, flags)


def test_a_signal_to_any_rank_asks_for_a_report_which_names_the_silent(flags):
    env = {"GDRT_STALL_TIMEOUT": "2s", "GDRT_STALL_SIGNAL": "USR2"}
    with holding("stuck", flags, env, ranks=3) as job:
        worker = pid_of_holder(job)
        os.kill(worker, signal.SIGUSR2)
        job.await_output("stall report, as asked", on_stderr=True)
        os.kill(worker, signal.SIGSTOP)
        job.await_output(r"rank 1 \S+ has been silent for .*it had task 'hold'", on_stderr=True)
        os.kill(worker, signal.SIGCONT)
        let_go(job, flags)


def test_steady_work_gets_no_stall_report():
    run([WATCHED, "naps", 400, 10], ranks=2, env={"GDRT_STALL_TIMEOUT": "3s"}).succeeded_quietly()


def test_a_worker_that_has_stopped_is_not_silent_and_a_cancelled_task_has_not_failed(flags):
    env = {"GDRT_STALL_TIMEOUT": "6s", "GDRT_SUMMARY": "1"}
    with holding("abandon", flags, env, ranks=3) as job:
        pid_of_holder(job)
        flags.raise_flag("go")
        log = job.wait(TIMEOUT).stderr
    assert "silent" not in log
    assert "kind 'nothing': 0 done, 1 cancelled" in log


def await_steps(job, flags, count):
    job.await_output("^process ", count=3)
    assert wait_until(lambda: flags.counter("steps") >= count, TIMEOUT)


def test_phases_are_progress_and_a_silent_client_is_named(flags):
    env = flags.environment | {"GDRT_STALL_TIMEOUT": "3s"}
    with start([program("jobs/watched_mpi"), "phases"], ranks=3, env=env) as job:
        await_steps(job, flags, 100)
        assert not job.so_far().stderr
        client = job.so_far().records("process", rank=1)[0].pid
        os.kill(client, signal.SIGSTOP)
        job.await_output(r"rank 1 \S+ has been silent for ", on_stderr=True)
        os.kill(client, signal.SIGCONT)
        let_go(job, flags)


def test_small_exchanges_between_clients_count_and_each_runtime_keeps_its_trace(flags, tmp_path):
    env = flags.environment | {"GDRT_SUMMARY": "1", "GDRT_TRACE": tmp_path / "trace"}
    with start([program("jobs/watched_mpi"), "exchanges"], ranks=3, env=env) as job:
        await_steps(job, flags, 3)
        log = let_go(job, flags).stderr
    kibs = [2 * (flags.counter("steps") - 1), 2]
    assert re.findall(r"bytes moved: (\d+) KiB", log) == [str(each) for each in kibs]
    traces = [facts_of_trace(tmp_path / name) for name in ("trace", "trace.1")]
    assert [sum(facts["past"]["links"]["bytes"]) >> 10 for facts in traces] == kibs
