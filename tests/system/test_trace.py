"""GDRT_TRACE, NVTX ranges, and gdrt report."""

import json
import os
import random
import signal
import subprocess
from collections import Counter, defaultdict
from itertools import pairwise

import pytest
from browser import findings, open_page, pixels, table
from launch import DIRECT, PROMPTLY, TESTS, program, run
from watching import (
    GDRT,
    ODD_KIND,
    ODD_MESSAGE,
    SMALL_BUDGET,
    WATCHED,
    await_facts,
    facts_of_trace,
    holding,
    kind,
    let_go,
)

SAMPLE = TESTS / "fixtures/trace-format-1.json"
MS = 1_000_000


def slices(trace, category=None):
    items = json.loads(trace.read_text())
    return [each for each in items if each["ph"] == "X" and category in (None, each["cat"])]


def report_of(trace, tmp_path):
    page = tmp_path / "report.html"
    run([GDRT, "report", trace, "-o", page]).succeeded_quietly()
    return open_page(page.as_uri())


def test_a_trace_has_tasks_transfers_and_spills_that_nest(flags, tmp_path):
    trace = tmp_path / "trace.json"
    with holding("eventful", flags, {"GDRT_TRACE": trace} | SMALL_BUDGET) as job:
        let_go(job, flags)
    names = Counter(each["name"] for each in slices(trace, "task"))
    assert (names["nap"], names["digest"], names[ODD_KIND]) == (24, 8, 3)
    assert sum(each["args"]["bytes"] for each in slices(trace, "transfer")) == 31 << 20
    assert sum(each["args"]["bytes"] for each in slices(trace, "spill")) >= 32 << 20
    # Perfetto drops slices of one track that overlap without nesting.
    tracks = defaultdict(list)
    for each in slices(trace):
        tracks[each["pid"], each["tid"]].append((each["ts"], each["ts"] + each["dur"]))
    for track in tracks.values():
        for (_, end), (next_start, next_end) in pairwise(sorted(track)):
            assert next_start >= end - 1e-3 or next_end <= end


def test_ranks_whose_clocks_differ_are_put_on_one(tmp_path):
    if subprocess.run(["unshare", "--time", "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a time namespace")
    trace = tmp_path / "trace.json"
    own_clock = ["sh", "-c", 'exec unshare --time --fork --monotonic "${PMIX_RANK}000" "$@"', "sh"]
    run([*own_clock, WATCHED, "relay"], ranks=4, env={"GDRT_TRACE": trace}).succeeded()
    tasks = sorted(slices(trace, "task"), key=lambda each: each["ts"])
    assert [each["name"] for each in tasks] == ["make"] + ["copy"] * 9
    assert [each["pid"] for each in tasks] == [tasks[i % 3]["pid"] for i in range(10)]
    assert len({each["pid"] for each in tasks}) == 3


def test_gpu_tasks_have_nvtx_ranges():
    tool = program("jobs/libnvtx_tool.so")
    if not tool.exists():
        pytest.skip("this build has no NVTX")
    result = run([WATCHED, "relay"], backend=DIRECT, env={"NVTX_INJECTION64_PATH": tool})
    ranges = [each.name for each in result.succeeded().records("range", depth=0)]
    assert ranges == ["make", "copy", "copy", "copy"]


def test_the_report_of_a_killed_job_shows_what_it_was_doing(flags, tmp_path):
    trace = tmp_path / "trace.json"
    with holding("eventful", flags, {"GDRT_TRACE": trace} | SMALL_BUDGET) as job:
        await_facts(
            lambda: facts_of_trace(trace),
            lambda facts: (
                any("'hold'" in line for line in facts["waits"]["lines"])
                and (facts["workers"][1]["running"] or {}).get("kind")
                == kind(facts, "hold")["kind"]
            ),
        )
        pids = job.processes()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                os.kill(pid, number)
        job.wait(PROMPTLY)
    with report_of(trace, tmp_path) as page:
        assert page.text_content("#state") == "cut short"
        assert all(findings(page, label) for label in ("Straggler", "Skew", "Spill", "Failures"))
        assert table(page, "workers")[1]["running"].startswith("hold, for ")
        assert "the driver waits for task 'hold'" in page.text_content("#waits")
        assert ODD_KIND in [row["kind"] for row in table(page, "kinds")]
        assert any(ODD_MESSAGE in row["message"] for row in table(page, "notes"))
        assert page.locator("#odd").count() == 0


def write_trace_of_many(path, n_workers, straggler):
    events = [["job", 0, 0, 1, 1, n_workers + 1, n_workers // 4, n_workers, 1, "many"]]
    events.append(["kind", 0, 0, 0, "step"])
    rng, total = random.Random(1), 0
    for worker in range(n_workers):
        peer, host, now = worker + 1, f"node{worker // 4}", 0
        texts = [f"rank {peer} ({host})", host, "host", "", "0", "0", "eth0", "tcp"]
        events.append(["member", peer, 0, worker, worker // 4, 100, 1, *texts])
        for index in range(worker * 10, worker * 10 + 10):
            took = (900 if index == straggler * 10 + 4 else rng.randint(80, 120)) * MS
            events.append(["deed", peer, now + took, 0, 0, now, took, 1, took, 0, 0, 1, index, 0])
            now, total = now + took, total + took
    events.append(["tally", 0, 2000 * MS, 0, n_workers * 10, n_workers * 10, 0, total, 900 * MS])
    events.append(["end", 0, 2000 * MS, 0, ""])
    items = [json.dumps({"gdrt": each}, separators=",:") for each in [["trace", 1], *events]]
    path.write_text("[" + "\n,".join(items) + "\n]\n")


def test_300_workers_fit_on_one_screen_and_a_drag_zooms_in(tmp_path):
    write_trace_of_many(tmp_path / "trace.json", 300, straggler=217)
    with report_of(tmp_path / "trace.json", tmp_path) as page:
        (finding,) = page.locator("#findings li").all_text_contents()
        assert finding.startswith("Stragglerstep[2174] on worker 217 took 900 ms")
        assert pixels(page, "timeline", "#1c2330") > 500  # its outline
        box = page.locator("#timeline").bounding_box()
        assert box["y"] + box["height"] < page.viewport_size["height"]
        left, row = box["x"] + 100, box["y"] + 16 + 2 * 217
        page.mouse.move(left + 400, row + 1)
        assert "worker 217 on node54" in page.text_content("#tip")
        assert "step[2174]: 900 ms" in page.text_content("#tip")
        page.mouse.move(left, row - 10)
        page.mouse.down()
        page.mouse.move(left + 500, row + 10)
        page.mouse.up()
        page.mouse.move(left + 800, box["y"] + 16 + 5.5 * 34)
        assert "step[2174]" in page.text_content("#tip")
        assert len(table(page, "workers")) == 300


def test_the_first_format_still_opens_whole():
    facts = facts_of_trace(SAMPLE)
    assert (facts["job"]["state"], facts["job"]["dropped_events"]) == ("ended", 0)
    assert (facts["tasks"]["done"], facts["tasks"]["failed"]) == (56, 1)
    assert facts["slowest"][0]["kind"] in (kind(facts, "nap")["kind"], kind(facts, "hold")["kind"])
    assert sum(mark[3] for line in facts["past"]["timelines"] for mark in line["tasks"]) == 57
    assert sum(facts["past"]["links"]["bytes"]) == 31 << 20
    assert facts["workers"][0]["memory"]["disk"]["written"] == 40 << 20


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "is empty"),
        ('[{"name": "another tool\'s"}]\n', "is not a trace"),
        (SAMPLE.read_text().replace('["trace",1]', '["trace",2]'), "is in version 2"),
    ],
    ids=["empty", "foreign", "newer"],
)
def test_a_report_of_something_else_is_refused_and_overwrites_nothing(tmp_path, text, reason):
    trace, page = tmp_path / "trace.json", tmp_path / "report.html"
    trace.write_text(text)
    page.write_text("earlier")
    result = run([GDRT, "report", "-o", page, trace])
    assert (result.status, page.read_text()) == (1, "earlier")
    assert f"{trace} " in result.stderr
    assert reason in result.stderr


def test_neither_a_report_nor_a_trace_replaces_the_wrong_file(tmp_path):
    trace, results = tmp_path / "trace.json", tmp_path / "results.csv"
    trace.write_bytes(SAMPLE.read_bytes())
    results.write_text("1,2\n")
    assert "is the trace itself" in run([GDRT, "report", trace, "-o", trace]).stderr
    assert "name another file" in run([WATCHED, "relay"], env={"GDRT_TRACE": results}).stderr
    assert (trace.read_bytes(), results.read_text()) == (SAMPLE.read_bytes(), "1,2\n")
