"""The live page and its JSON, from a job that is running."""

import contextlib
import re
import socket
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import await_text, findings, open_page, pixels, table
from job import wait_until
from launch import SANITIZED, TIMEOUT, start
from watching import (
    ODD_KIND,
    ODD_MESSAGE,
    SMALL_BUDGET,
    WATCHED,
    await_facts,
    dashboard_url,
    fetch_facts,
    holding,
    kind,
    let_go,
    without_proxy,
)

ANY_PORT = {"GDRT_DASHBOARD": "auto"}
SPILL_COLOUR = "#d6249f"


def status_of(url, **request):
    try:
        with without_proxy.open(urllib.request.Request(url, **request), timeout=TIMEOUT) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        with error:
            assert b"watched" not in error.read()
        return error.code


def test_the_page_points_at_the_straggler_the_skew_and_the_spill(flags):
    with holding("eventful", flags, ANY_PORT | SMALL_BUDGET) as job:
        with open_page(dashboard_url(job)) as page:
            await_text(page, "#workers td", "hold, for")
            await_text(page, "#notes td", "second line")
            assert any(text.startswith("nap[7] on") for text in findings(page, "Straggler"))
            assert any("digest on worker 1" in text for text in findings(page, "Skew"))
            assert re.match(r"worker 0 on \S+ spilled .* to disk", findings(page, "Spill")[0])
            assert pixels(page, "timeline", SPILL_COLOUR) > 20
            assert pixels(page, "memory", SPILL_COLOUR) > 20
            assert [row["role"] for row in table(page, "placement")] == [
                "scheduler",
                *(f"worker {i}" for i in range(3)),
            ]
            done = {row["kind"]: row["done"] for row in table(page, "kinds")}
            assert (done["nap"], done["hold"], done[ODD_KIND]) == ("24 of 24", "0 of 1", "3 of 3")
            assert any(ODD_MESSAGE in row["message"] for row in table(page, "notes"))
            assert page.locator("#odd").count() == 0

            page.click("#workers th:text('received')")
            assert table(page, "workers")[0]["worker"] == "1"
            page.hover("#links", position={"x": 70 + 190, "y": 30 + 260})
            assert page.text_content("#tip").startswith("from 2 to 1: 26 MiB, at ")

            flags.raise_flag("go")
            await_text(page, "#state", "ended")
        job.wait(TIMEOUT).succeeded()


def test_the_json_has_the_same_facts(flags):
    with holding("eventful", flags, ANY_PORT | SMALL_BUDGET) as job:
        url = dashboard_url(job)
        facts = await_facts(
            lambda: fetch_facts(url),
            lambda facts: (
                facts["tasks"]["done"] == 55
                and [each["tasks"] > 0 for each in facts["workers"]] == [True] * 3
                and facts["workers"][0]["memory"]["disk"]["written"]
                and any(ODD_MESSAGE in note["text"] for note in facts["notes"])
            ),
        )
        assert (facts["job"]["state"], facts["tasks"]["failed"]) == ("running", 1)
        assert kind(facts, ODD_KIND)["done"] == 3
        assert kind(facts, "nap")["longest_seconds"] >= 1
        assert sum(facts["past"]["links"]["bytes"]) == 31 << 20
        assert fetch_facts(url + "&past=0")["past"] is None
        let_go(job, flags)


def test_it_is_read_only_on_loopback_and_needs_its_token(flags):
    with holding("stuck", flags, ANY_PORT | {"SLURM_SUBMIT_HOST": "login1"}, ranks=1) as job:
        url = dashboard_url(job)
        home, token = url.split("?token=")
        port = urlsplit(url).port
        for path in ("", "facts.json", "nothing"):
            for query in ("", "?token=", f"?token={token[:-1]}", f"?token={'0' * len(token)}"):
                assert status_of(home + path + query) == 403
        assert status_of(url) == 200
        assert status_of(home + "facts.json", headers={"Authorization": f"Bearer {token}"}) == 200
        assert status_of(url, method="POST") == 405
        assert status_of(f"{home}nothing?token={token}") == 404
        listeners = re.findall(rf"(\w+):{port:04X} \S+ 0A", Path("/proc/net/tcp").read_text())
        assert listeners == ["0100007F"]
        assert f"ssh -N -L {port}:127.0.0.1:{port} -J login1 " in let_go(job, flags).stderr


def test_a_busy_port_does_not_fail_the_job(flags):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        with holding("stuck", flags, {"GDRT_DASHBOARD": port}, ranks=1) as job:
            url = dashboard_url(job)
            await_facts(lambda: fetch_facts(url), lambda facts: facts["job"]["name"] == "watched")
            assert f"GDRT_DASHBOARD={port}: Address already in use" in let_go(job, flags).stderr


def await_rounds(flags, more):
    goal = flags.counter("rounds") + more
    assert wait_until(lambda: flags.counter("rounds") >= goal, 4 * TIMEOUT)


def test_hung_browsers_hold_up_neither_the_tasks_nor_the_end(flags):
    with (
        start([WATCHED, "flood"], ranks=2, env=flags.environment | ANY_PORT) as job,
        contextlib.ExitStack() as hung,
    ):
        url = urlsplit(dashboard_url(job))
        job.await_output("^flooding ")
        request = f"GET /facts.json?{url.query} HTTP/1.1\r\nHost: x\r\n\r\n".encode()
        for sent in [b"", request[:20], request * 200] * 8:
            browser = hung.enter_context(socket.socket())
            browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            browser.connect(("127.0.0.1", url.port))
            browser.sendall(sent)
        await_rounds(flags, 5)
        await_facts(lambda: fetch_facts(url.geturl()), lambda facts: facts["tasks"]["done"])
        let_go(job, flags)


@pytest.mark.skipif(bool(SANITIZED), reason="a sanitizer keeps memory that is freed")
def test_memory_does_not_grow_with_the_length_of_the_run(flags, tmp_path):
    env = flags.environment | ANY_PORT | {"GDRT_TRACE": tmp_path / "trace.json"}
    with start([WATCHED, "flood"], ranks=2, env=env) as job:
        statm = Path("/proc", job.await_output(r"^flooding pid=(\d+)")[0], "statm")
        await_rounds(flags, 150)
        settled = int(statm.read_text().split()[1])
        await_rounds(flags, 400)
        growth = (int(statm.read_text().split()[1]) - settled) * 4096
        let_go(job, flags)
    assert growth < 400 * 20_000  # a byte for each task
