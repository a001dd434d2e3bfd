"""gdrt status, against a job that is running."""

import json
import re

from launch import PROMPTLY, run, start
from watching import (
    GDRT,
    ODD_KIND,
    SMALL_BUDGET,
    await_facts,
    has_control_characters,
    holding,
    kind,
    let_go,
)


def status(file, *flags):
    return [GDRT, "status", "--scheduler-file", file, *flags]


def test_it_shows_the_facts_and_users_text_stays_text(flags, tmp_path):
    file = tmp_path / "job"
    with holding("eventful", flags, {"GDRT_SCHEDULER_FILE": file} | SMALL_BUDGET) as job:
        facts = await_facts(
            lambda: run(status(file, "--json")).json(),
            lambda facts: (
                any("'hold'" in line for line in facts["waits"]["lines"])
                and facts["workers"][1]["running"]
                and facts["workers"][1]["running"]["kind"] == kind(facts, "hold")["kind"]
            ),
        )
        assert kind(facts, ODD_KIND)["done"] == 3
        text = run(status(file)).succeeded_quietly().stdout
        let_go(job, flags)
    assert "55 of 57 tasks done, 1 failed" in text
    assert re.search(r"^  nap +24 +24 +0 ", text, re.MULTILINE)
    assert re.search(r"^ +1  rank 2 \(\S+\) +busy .* hold, for ", text, re.MULTILINE)
    assert "the driver waits for task 'hold', which is on rank 2" in text
    assert 'onerror="alert(1)">?second line' in text
    assert not has_control_characters(text)


def test_watching_ends_with_the_job(flags, tmp_path):
    file = tmp_path / "job"
    with (
        holding("stuck", flags, {"GDRT_SCHEDULER_FILE": file}, ranks=2) as job,
        start(status(file, "--watch", "--interval", "1", "--json")) as watcher,
    ):
        watcher.await_output("^{.*}$", count=2)
        let_go(job, flags)
        looks = watcher.wait(3 * PROMPTLY).succeeded_quietly().stdout.splitlines()
    times = [json.loads(look)["job"]["seconds"] for look in looks]
    assert times[0] < times[1]


def test_it_says_why_there_is_no_answer(flags, tmp_path):
    file, stale = tmp_path / "job", tmp_path / "stale"
    with holding("stuck", flags, {"GDRT_SCHEDULER_FILE": file}, ranks=1) as job:
        stale.touch(0o600)
        stale.write_bytes(file.read_bytes())
        let_go(job, flags)
    for argv, reason in [
        ([GDRT, "status"], "needs --scheduler-file FILE"),
        (status(file), "does not exist"),
        (status(stale), "has ended or cannot be reached"),
    ]:
        result = run(argv)
        assert result.status > 0
        assert reason in result.stderr
