"""gdrt-bench's command line: help, and one clear line for each mistake."""

import re
import shlex

import pytest
from launch import BUILD, run

BENCH = BUILD / "benchmarks/gdrt-bench"


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("", "one of merge, groupby, sort, shuffle, exchange, tasks, save"),
        ("marge", "'marge' is not a benchmark"),
        ("merge --chunk-sise 5", "did you mean --chunk-size?"),
        ("merge --bytes=1MiB", "merge has no flag '--bytes'; see 'gdrt-bench merge --help'"),
        ("merge 1000", "no flag '1000'"),
        ("merge -c", "--chunk-size needs a value"),
        ("merge --runs --json", "--runs needs a value"),
        ("merge --json=yes", "--json takes no value"),
        ("merge -c 0", "--chunk-size is '0', but must be a whole number from 1 to"),
        ("merge -c -5", "--chunk-size is '-5'"),
        ("merge -c 50M", "--chunk-size is '50M'"),
        ("merge -c 1_", "--chunk-size is '1_'"),
        ("merge -c 18446744073709551617", "--chunk-size is '18446744073709551617'"),
        ("merge -c '1\n2'", "--chunk-size is '1?2'"),
        ("merge -c '1\x9b2J'", "--chunk-size is '1?2J'"),
        ("merge --runs=", "--runs is ''"),
        ("merge --frac-match 1.5", "a number from 0 to 1"),
        ("merge --frac-match nan", "a number from 0 to 1"),
        ("merge -t tpu", "one of cpu|gpu"),
        ("merge --protocol udp", "one of ucx|tcp"),
        ("merge --interface=", "--interface is ''"),
        ("merge --rmm-pool-size lots --disable-rmm-pool", "such as 38GB"),
        ("merge --device-memory-limit 120%", "--device-memory-limit is '120%'"),
        ("merge --device-memory-limit 80% --rmm-pool-size 38GB", "both as sizes or both as shares"),
        ("merge --host-memory-limit lots", "--host-memory-limit is 'lots'"),
        ("merge --memory-limit -1", "--memory-limit is '-1'"),
        ("merge --scheduler-address ucx://127.0.0.1:8786", "'srun -n N gdrt-bench merge ...'"),
        ("tasks --scheduler-file job.json", "sort can attach to a running job; drop the flag and"),
        ("groupby --groups 0", "--groups is '0', but must be a whole number from 1 to"),
        ("sort --frac-match 1", "sort has no flag '--frac-match'"),
        ("shuffle --bytes 80%", "such as 256MiB"),
        ("exchange --pattern ring", "one of dense|neighbours"),
        ("exchange --factor 1", "--factor is '1', but must be a whole number from 2 to"),
        ("exchange --max-bytes 1KiB", "a sweep starts at 4 KiB; use --bytes"),
        ("exchange --bytes 1MiB --factor 2", "--factor does not go with --bytes"),
        ("exchange --route --bytes 1MiB", "--bytes does not go with --route"),
        ("exchange --route --phase", "--route does not go with --phase"),
        ("exchange --route --memory device", "--memory device does not go with --route"),
        ("exchange -t cpu --memory device", "--memory device does not go with --type cpu"),
        ("exchange --stay 0", "are for routing; add --route"),
        ("exchange --route --records 2_147_483_648", "a whole number from 1 to 2147483647"),
        ("tasks -n 0", "--tasks is '0', but must be a whole number from 1 to"),
        ("tasks --chain-length 1e5", "--chain-length is '1e5'"),
        ("tasks --generation --json", "--generation needs a value: --generation N"),
        ("tasks --scaling=10", "--scaling takes no value"),
        ("tasks --bytes 1MiB", "tasks has no flag '--bytes'"),
    ],
)
def test_a_mistake_gives_one_line(line, advice):
    result = run([BENCH, *shlex.split(line)])
    assert (result.status, result.stdout) == (2, ""), result
    (error,) = result.stderr.splitlines()
    assert error.startswith("gdrt-bench: ") and advice in error


@pytest.mark.parametrize("launcher", ["mpirun", "srun"], indirect=True)
@pytest.mark.parametrize(
    ("flags", "advice"),
    [("--frac-match 2", "from 0 to 1"), ("-c 2", "at least the other table's number of chunks, 3")],
)
def test_a_whole_job_gives_one_line(launcher, flags, advice):
    result = run([BENCH, "merge", *flags.split()], ranks=4, launcher=launcher)
    assert result.status != 0 and not result.stdout, result
    (error,) = re.findall(r"^gdrt-bench: .*", result.stderr, re.M)
    assert advice in error


@pytest.mark.parametrize(
    ("line", "topic"),
    [
        ("--help", "shuffle"),
        ("merge --help", "--frac-match F"),
        ("groupby --help", "--groups N"),
        ("shuffle -h", "--compare-mpi"),
        ("exchange --help", "--record-size N"),
        ("tasks --help", "metg_reached"),
    ],
)
def test_help_is_printed_once(line, topic):
    text = run([BENCH, *line.split()], ranks=3).succeeded_quietly().stdout
    assert text.count("Usage:") == 1 and topic in text
