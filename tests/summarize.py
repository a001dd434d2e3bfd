"""Adds up the logs of `meson test` and pytest, for tests/run.

usage: summarize.py MESON_JSON_LOG MESON_STATUS PYTEST_XML_LOG PYTEST_STATUS

Lists every skip and failure, ends with one line of totals, and exits with 1 if anything failed.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

Outcome = Literal["passed", "failed", "skipped"]

# What a cmocka case prints between these two lines is its reason for skipping.
CMOCKA_CASE = re.compile(
    r"^\[ RUN +\] (?P<name>[^\n]+)\n(?P<output>.*?)\[ +(?P<verdict>OK|FAILED|SKIPPED|ERROR) +\] ",
    re.MULTILINE | re.DOTALL,
)
VERDICTS: dict[str, Outcome] = {
    "OK": "passed",
    "EXPECTEDFAIL": "passed",
    "SKIP": "skipped",
    "SKIPPED": "skipped",
}


class Result(NamedTuple):
    name: str
    outcome: Outcome
    reason: str = ""


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def read_program(name: str, verdict: str, stdout: str, stderr: str) -> Iterator[Result]:
    """A program's cmocka cases, and the program itself if they do not explain how it ended."""
    cases = [
        Result(
            f"{name}: {case['name']}",
            VERDICTS.get(case["verdict"], "failed"),
            last_line(case["output"]),
        )
        for case in CMOCKA_CASE.finditer(stdout)
    ]
    yield from cases
    outcome = VERDICTS.get(verdict, "failed")
    if outcome == "failed":
        if all(case.outcome != "failed" for case in cases):
            yield Result(name, outcome, f"{verdict} outside any case; see its output above")
    elif not cases:
        yield Result(name, outcome, last_line(stdout) or last_line(stderr))


def read_meson(log: Path) -> Iterator[Result]:
    for line in log.read_text().splitlines():
        test = json.loads(line)
        yield from read_program(
            test["name"], test["result"], test.get("stdout") or "", test.get("stderr") or ""
        )


def read_pytest(log: Path) -> Iterator[Result]:
    for case in ElementTree.parse(log).iter("testcase"):
        name = f"{case.get('classname')}: {case.get('name')}"
        problems = case.findall("failure") + case.findall("error")
        skip = case.find("skipped")
        if problems:
            yield Result(name, "failed", problems[0].get("message", "").partition("\n")[0])
        elif skip is not None:
            yield Result(name, "skipped", skip.get("message", ""))
        else:
            yield Result(name, "passed")


def collect(
    runner: str, read: Callable[[Path], Iterator[Result]], log: Path, status: str
) -> list[Result]:
    """A runner that crashed or found no tests counts as a failure, whatever its log says."""
    results = list(read(log)) if log.exists() else []
    if (status != "0" or not results) and all(result.outcome != "failed" for result in results):
        reason = f"exited with {status} after {len(results)} tests"
        results.append(Result(runner, "failed", reason))
    return results


def main(arguments: list[str]) -> int:
    if len(arguments) != 4:
        sys.exit(__doc__)
    meson_log, meson_status, pytest_log, pytest_status = arguments
    results = collect("meson test", read_meson, Path(meson_log), meson_status)
    results += collect("pytest", read_pytest, Path(pytest_log), pytest_status)
    print()
    for outcome in ("skipped", "failed"):
        for result in results:
            if result.outcome == outcome:
                print(f"{outcome.upper()} {result.name} ({result.reason or 'see its output'})")
    counts = Counter(result.outcome for result in results)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
