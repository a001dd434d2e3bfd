"""gdrt doctor: on healthy jobs, and with each thing that it should find."""

import json
import os
import re

import pytest
from launch import BUILD, DIRECT, HOST, MPIRUN, STAGED, has_open_mpi_5, program, run

DOCTOR = [BUILD / "bin/gdrt", "doctor"]
SMALL = ["--bytes", "1MiB"]
TABLE_CHECKS = [
    "partition",
    "partition-wide",
    "join",
    "join-int32",
    "join-strings",
    "group-by",
    "group-by-strings",
    "sort",
    "sort-strings",
]


def examine(*flags, before=(), ok=True, **how):
    """The report, which must agree with the status, and have a fix for each finding."""
    __tracebackhide__ = True
    result = run([*before, *DOCTOR, "--json", *(flags or SMALL)], **how)
    assert (result.status == 0) == ok and result.stdout, result
    report = json.loads(result.stdout)
    assert report["ok"] == ok and ok != bool(findings(report, severity="error")), result
    assert all(finding["text"] and finding["fix"] for finding in report["findings"]), result
    return report


def findings(report, about="", **wanted):
    return [f for f in report["findings"] if wanted.items() <= f.items() and about in f["text"]]


def finding(report, about="", **wanted):
    __tracebackhide__ = True
    found = findings(report, about, **wanted)
    assert len(found) == 1, report["findings"]
    return found[0]


def passed(report):
    return {k["name"]: k["workers"] for k in report["kernels"] if k["result"] == "passed"}


def with_bad_cma(fault, rank):
    return {
        "preload": program("jobs/libbad_cma.so"),
        "rank_env": {rank: {"GDRT_TEST_CMA": fault}},
        "env": {"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "OMPI_MCA_smsc": "^cma"},
    }


def test_alone_it_checks_its_own_worker_and_leaves_scratch_clean(tmp_path):
    report = examine(env={"GDRT_SCRATCH_DIR": tmp_path})
    assert passed(report) == dict.fromkeys(TABLE_CHECKS, 1) and report["links"] == []
    assert [k["name"] for k in report["kernels"] if k["result"] == "skipped"] == ["route"]
    for name in ("libgdrt", "mpi", "ucx", "hwloc"):
        assert re.search(r"\d+\.\d+", report["versions"][name])
    assert report["ranks"][0]["scratch"] == str(tmp_path) and not list(tmp_path.iterdir())
    assert "srun" in finding(report, topic="launch", severity="note")["fix"]


def test_every_worker_runs_every_kernel_and_receives(backend):
    report = examine(ranks=3, backend=backend)
    assert passed(report) == dict.fromkeys([*TABLE_CHECKS, "route"], 2)
    assert {worker["device"] for worker in report["workers"]} == {backend.device}
    assert {(link["from"], link["to"]) for link in report["links"]} == {(1, 2), (2, 1)}
    for link in report["links"]:
        assert link["verified"] and link["bytes_per_s"] > 0 and "tcp" not in link["transport"]
    memory = {HOST: "host", STAGED: "cuda-staged", DIRECT: "cuda"}.get(backend)
    assert not memory or {link["memory"] for link in report["links"]} == {memory}
    if backend.emulated:
        assert report["versions"]["cuda_runtime"] and report["versions"]["cuda_driver"]
        assert [w["ucx_moves_cuda"] for w in report["workers"]] == [backend == DIRECT] * 2
        staging = [f["ranks"] for f in findings(report, topic="cuda")]
        assert staging == ([] if backend == DIRECT else [[1, 2]])
        assert "GDRT_SCHEDULER_WORKS=1" in finding(report, "GPUs is idle", topic="placement")["fix"]


def test_links_grow_with_the_workers_and_cross_every_node(srun):
    report = examine(ranks=8, launcher=srun.on_nodes(3), env={"GDRT_SCHEDULER_WORKS": "1"})
    assert report["connected"] and report["nodes"] == 3 and len(report["links"]) == 16
    assert passed(report) == dict.fromkeys(TABLE_CHECKS, 8) | {"route": 7}
    hosts = [rank["host"] for rank in report["ranks"]]
    for link in report["links"]:
        assert link["same_node"] == (hosts[link["from"]] == hosts[link["to"]])
        assert link["same_node"] != (link["transport"] == "tcp")
    assert finding(report, "between nodes goes by TCP", severity="warning")["ranks"] == [*range(8)]


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_srun_without_pmix_gives_one_report(srun, plugin):
    report = examine(ranks=4, launcher=srun.with_options(f"--mpi={plugin}"), ok=False)
    assert not report["connected"] and report["launched"] == 4 and report["versions"]["ucx"]
    assert "--mpi=pmix" in finding(report, severity="error")["fix"]


def test_the_launcher_of_another_mpi_is_found():
    report = examine(env={"PMI_SIZE": "4", "PMI_RANK": "0"}, ok=False)
    assert "mpirun" in finding(report, "started 4 tasks", severity="error")["fix"]


def test_the_text_folds_what_ranks_share():
    result = run([*DOCTOR, *SMALL], ranks=5, env={"UCX_TLS": "tcp"}).succeeded_quietly()
    assert result.stdout.count("goes by TCP: UCX_TLS=tcp") == 1
    assert re.search(r"where +ranks 1-4 on ", result.stdout)
    assert re.search(r"within a node +tcp +host +4 ", result.stdout)
    assert re.search(r"join +passed on 4 workers", result.stdout)
    assert result.stdout.splitlines()[-1].startswith("A job would run: 0 errors")


@pytest.mark.parametrize(
    ("how", "text", "fix"),
    [
        ({"rank_env": {2: {"GDRT_INTERFACE": "hsn9"}}}, "rank 2", ""),
        ({"env": {"GDRT_HOST_MEMORY": "lots"}}, "GDRT_HOST_MEMORY", ""),
        ({"env": {"GDRT_SCRATCH_DIR": "/no/such"}}, "/no/such", "name a folder"),
        ({"env": {"UCX_TLS": "tcp", "GDRT_ALLOW_TCP": "no"}}, "by tcp", "GDRT_ALLOW_TCP=yes"),
        ({"env": {"UCX_TLS": "none_such"}}, "UCX_TLS=none_such", "ucx_info"),
        ({"backend": STAGED, "env": {"CUDA_EMULATOR_FAIL": "init"}}, "CUDA", "GDRT_DEVICE=host"),
    ],
    ids=["interface", "value", "scratch", "strict", "transports", "driver"],
)
def test_a_failed_start_still_gives_a_report(how, text, fix):
    report = examine(ranks=3, ok=False, **how)
    error = finding(report, severity="error")
    assert text in error["text"] and fix in error["fix"]
    assert report["connected"] and len(report["ranks"]) == 3 and report["workers"] == []


def test_warnings_of_any_rank_are_reported_whatever_the_log_level():
    report = examine(ranks=2, env={"GDRT_LOG": "off"}, rank_env={1: {"GDRT_DEVISE": "host"}})
    assert "rank 1" in finding(report, "GDRT_DEVISE", severity="warning")["text"]


def test_limits_and_scratch_are_warnings():
    limited = ["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh"]
    report = examine(before=limited, env={"TMPDIR": "/no/such"})
    assert report["ranks"][0]["open_files"] == 100 and report["ranks"][0]["scratch"] is None
    assert "ulimit -n" in finding(report, "is 100", topic="limits", severity="warning")["fix"]
    assert "GDRT_SCRATCH_DIR" in finding(report, "/no/such", severity="warning")["fix"]


def test_a_low_limit_on_files_is_named_before_mpi_starts():
    result = run(["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh", *DOCTOR], ranks=2).succeeded()
    assert len(result.messages) == 1 and "`ulimit -n` is 100" in result.messages[0]


def test_small_pools_shrink_the_transfers_and_are_no_error():
    report = examine("--timeout", "100", ranks=3, env={"GDRT_HOST_MEMORY": "16MiB"})
    # A worker holds what it sends and what it receives, and spills neither.
    assert [link["bytes"] for link in report["links"]] == [4 << 20] * 2


def test_forbidden_cma_is_found_with_a_fix_that_works():
    how = with_bad_cma("forbid", 2)
    how["env"]["UCX_TLS"] = "^cma"
    assert finding(examine(ranks=3, **how), "forbids CMA")["ranks"] == [2]


def test_damaged_data_is_an_error():
    report = examine(ranks=3, ok=False, **with_bad_cma("damage", 2))
    assert finding(report, "arrived damaged")["ranks"] == [2]
    assert {link["to"]: link["verified"] for link in report["links"]} == {1: True, 2: False}
    assert findings(report, "the partition check has given a wrong result")
    assert "partition" not in passed(report) and "route" not in passed(report)


def test_a_step_that_hangs_is_reported():
    report = examine(*SMALL, "--timeout", "5", ranks=3, ok=False, **with_bad_cma("hang", 2))
    stuck = finding(report, "has not ended within 5 s")
    assert "to rank 2 (" in stuck["text"] and "--timeout" in stuck["fix"]


def test_a_rank_that_dies_is_reported():
    # Or it would drop the report, as docs/failures.md says.
    patient = ["--runtime-options", "recoverable"] if has_open_mpi_5() else []
    how = with_bad_cma("die", 2) | {"launcher": MPIRUN.with_options(*patient)}
    report = examine(ranks=3, ok=False, **how)
    assert "rank 2" in finding(report, "has died", severity="error")["text"]


def test_a_path_stays_text(tmp_path):
    folder = tmp_path / os.fsdecode(b'a"%s\x1b[2J\xff')
    folder.mkdir()
    env = {"GDRT_SCRATCH_DIR": folder}
    assert examine(env=env)["ranks"][0]["scratch"] == f'{tmp_path}/a"%s\x1b[2J\ufffd'
    assert 'a"%s?[2J' in run(DOCTOR, env=env).succeeded().stdout


@pytest.mark.parametrize("flags", [["--bytes", "10"], ["--timeout", "0"], ["--fast"]])
def test_bad_flags_are_refused(flags):
    result = run([*DOCTOR, *flags])
    assert result.status == 2 and not result.stdout and flags[0] in result.stderr
