"""What monitoring costs: the rate of empty tasks under each setting, in turns."""

import argparse
import os
import tempfile
from statistics import median
from unittest import mock

from .common import Ratio, describe, run_bench


def compare(arguments: argparse.Namespace) -> list[Ratio]:
    flags = ["--tasks", str(arguments.tasks), "--chain-length", "10"]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "off": {"GDRT_LOG": "off"},
            "default": {},
            "dashboard": {"GDRT_DASHBOARD": "auto"},
            "trace": {"GDRT_TRACE": f"{folder}/trace.json"},
        }
        rates: dict[str, list[float]] = {name: [] for name in settings}
        for _ in range(arguments.rounds):
            for name, environment in settings.items():
                with mock.patch.dict(os.environ, environment):
                    rates[name].append(run_bench(arguments, "tasks", flags)["map_tasks_per_s"])
    print("\nmonitoring: empty tasks a second, and each round's rate over that with it off")
    for name, samples in rates.items():
        shares = [rate / off for rate, off in zip(samples, rates["off"], strict=True)]
        print(f"  {name:<12}{median(samples):>12,.0f}   {describe(shares, 3)}")
    return []
