"""`gdrt config` and `gdrt --version`."""

import json
import re
import sys

import pytest
from launch import BUILD, TESTS, run
from topologies import GDRT, PLAIN_SHELL


def config(*flags, **env):
    return run([GDRT, "config", *flags], env=PLAIN_SHELL | {"TMPDIR": None} | env)


def settings(result):
    return {each["name"]: each for each in json.loads(result.stdout)["settings"]}


def test_the_version_is_that_of_the_build():
    version = re.search(r" version: '(.*?)'", (TESTS.parent / "meson.build").read_text())[1]
    assert run([GDRT, "--version"]).succeeded_quietly().stdout == f"gdrt {version}\n"
    assert config("--json").json()["version"] == version


def test_the_manual_and_the_man_pages_are_up_to_date():
    run([sys.executable, TESTS.parent / "docs/generate.py", BUILD, "--check"]).succeeded()


def test_the_meanings_are_plain_text():
    known = settings(config("--json"))
    assert known["GDRT_DASHBOARD"]["meaning"].startswith(
        "on rank 0: the port of the dashboard, or auto"
    )
    assert {each["source"] for each in known.values()} == {"default"}


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("GDRT_DEVICE", " CPU\r", "host"),
        ("GDRT_SCHEDULER_WORKS", "True", "yes"),
        ("GDRT_HOST_MEMORY", "38g", "38 GiB"),
        ("GDRT_HOST_MEMORY", "38GB", "35.39 GiB"),
        ("GDRT_DEVICE_MEMORY", "0.8", "80%"),
        ("GDRT_SPILL", "True", "disk"),
        ("GDRT_SPILL", "off", "no"),
        ("GDRT_PENDING_MEMORY", "1_048_576", "1 MiB"),
        ("GDRT_GPU_STREAMS", "08", "8"),
        ("GDRT_LIVENESS_TIMEOUT", "1.5 min", "90s"),
        ("GDRT_SCRATCH_DIR", " /tmp\r", "/tmp"),
    ],
)
def test_a_value_is_shown_as_it_was_understood(name, given, value):
    shown = settings(config("--json", **{name: given}).succeeded_quietly())[name]
    assert (shown["value"], shown["source"], shown["given"]) == (value, "environment", given)


def test_another_variable_is_named_where_it_decides(tmp_path):
    def shown(name, **env):
        setting = settings(config("--json", **env).succeeded())[name]
        return setting["value"], setting["source"]

    assert shown("GDRT_SCRATCH_DIR", TMPDIR=tmp_path) == (str(tmp_path), "TMPDIR")
    assert shown("GDRT_SCHEDULER_INTERFACE", GDRT_INTERFACE="lo") == ("lo", "GDRT_INTERFACE")
    both = {"GDRT_INTERFACE": "lo", "UCX_NET_DEVICES": "all"}
    assert shown("GDRT_INTERFACE", **both) == ("all", "UCX_NET_DEVICES")
    assert shown("GDRT_HOST_MEMORY", GDRT_HOST_MEMORY=" ") == (None, "default")


def test_the_table_shows_values_and_sources_as_text():
    text = config("--explain", GDRT_BIND="0", UCX_TLS="\x1b[2Jtcp").succeeded_quietly().stdout
    assert re.search(r"GDRT_BIND +no +environment, as '0'\n +no leaves each rank's", text)
    assert re.search(r"GDRT_LOG +auto +default\n", text)
    assert "  UCX_TLS=?[2Jtcp\n" in text


def test_every_bad_value_is_reported_in_the_words_of_a_job():
    bad = {"GDRT_INTERFACE": "nosuch0", "GDRT_POOL": "\udcff", "GDRT_SCRATCH_DIR": "/nonexistent"}
    result = config("--json", **bad)
    assert result.status == 1
    assert [name for name, each in settings(result).items() if each["error"]] == list(bad)
    for (name, value), message in zip(bad.items(), result.messages, strict=True):
        [of_a_job] = run([GDRT, "plan"], env={name: value}).messages
        assert of_a_job.endswith(message.removeprefix("gdrt: ").replace("\ufffd", "\\xff"))


def test_a_misspelt_name_is_a_warning():
    result = config("--json", GDRT_HOST_MEMROY="1G")
    [warning] = result.json()["warnings"]
    assert "did you mean GDRT_HOST_MEMORY?" in warning
    assert result.messages == [f"gdrt: warning: {warning}"]


def test_under_a_launcher_there_is_one_report():
    assert run([GDRT, "config", "--json"], ranks=2).json()["settings"]
