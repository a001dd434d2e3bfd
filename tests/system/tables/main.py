"""The program of every rank in test_tables_duckdb.py:   main.py SEED SHARE SUITE...

A suite is a module here, and its cases are the functions named case_*. A SHARE of 1/3 runs every
third case, from case 1 on. GDRT_TEST_ONLY is a regular expression that picks cases by name.
"""

import faulthandler
import importlib
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import gdrt


def cases_of(suite):
    """A function with `variants` is a case for each of those."""
    for name, function in list(vars(importlib.import_module(suite)).items()):
        for variant in getattr(function, "variants", [()]) if name.startswith("case_") else []:
            label = "".join(f"[{argument}]" for argument in variant).replace(" ", "")
            if re.search(os.environ.get("GDRT_TEST_ONLY", ""), name + label):
                yield name + label, function, variant


def drive(rt):
    # Only the driver pays for these imports.
    import duckdb
    from oracle import Case

    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    seed, share, *suites = sys.argv[1:]
    first, step = map(int, share.split("/"))
    for suite in suites:
        for name, function, variant in list(cases_of(suite))[first::step]:
            started, verdict = time.monotonic(), "passed"
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    function(Case(rt, db, seed + name, Path(scratch)), *variant)
            except Exception:
                verdict = "failed"
                print(f"{name}, seed {seed}: {traceback.format_exc()}", file=sys.stderr, flush=True)
            seconds = time.monotonic() - started
            print(f"{verdict} suite={suite} case={name} seconds={seconds:.2f}", flush=True)
    return 0


if __name__ == "__main__":
    faulthandler.register(signal.SIGTERM, chain=True)  # which is how a job that hangs is ended
    sys.exit(gdrt.main(drive))
