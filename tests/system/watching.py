"""What the tests of monitoring share: the watched program, its dashboard, and its facts."""

import contextlib
import json
import urllib.request

import pytest
from job import wait_until
from launch import BUILD, TIMEOUT, program, run, start

WATCHED = program("jobs/watched")
GDRT = BUILD / "bin/gdrt"
# As watched.c has them, with U+FFFD for the byte that is not UTF-8.
ODD_KIND = '</script><b id="odd">\'\n\x1b[31m\x9b\ufffd'
ODD_MESSAGE = '<img id="odd" src=x onerror="alert(1)">\nsecond line \\ \x1b[2J'
SMALL_BUDGET = {"GDRT_HOST_MEMORY": "64MiB"}

without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def holding(scenario, flags, env, ranks=4, **how):
    """A job that has come to hold a worker, until the flag "go"."""
    with start([WATCHED, scenario], ranks=ranks, env=flags.environment | env, **how) as job:
        job.await_output("^holding ")
        yield job


def let_go(job, flags):
    flags.raise_flag("go")
    return job.wait(TIMEOUT).succeeded()


def dashboard_url(job):
    pattern = r"^gdrt: dashboard: (\S+)|(built without libmicrohttpd)"
    url, _ = job.await_output(pattern, on_stderr=True)[0]
    return url or pytest.skip("this build has no libmicrohttpd")


def fetch_facts(url):
    with without_proxy.open(url.replace("/?", "/facts.json?"), timeout=TIMEOUT) as response:
        return json.load(response)


def await_facts(get, condition):
    facts = wait_until(lambda: condition(found := get()) and found, TIMEOUT)
    assert facts, get()
    return facts


def facts_of_trace(trace):
    return run([GDRT, "report", trace, "--json"]).json()


def kind(facts, name):
    return next(each for each in facts["kinds"] if each["name"] == name)


def has_control_characters(text):
    return any(c != "\n" and (c < " " or "\x7f" <= c < "\xa0") for c in text)
