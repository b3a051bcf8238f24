"""Runs the benchmarks and prints a Markdown table. Exits with 1 if a target is missed."""

import argparse
import os
import platform
import re
import sqlite3
import sys
import tempfile
from pathlib import Path

from benchmarks import causes, commands, footprint, history, pages, polling

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        polling.quiet,
        polling.million,
        polling.ending,
        polling.ending_varied,
        polling.one_array,
        polling.vanishing,
        causes.diagnosing,
        commands.importing,
        commands.hook_delay,
        commands.starting,
        footprint.footprint,
        history.reporting,
        history.pruning,
        pages.browsing,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; by default, all")
    parser.add_argument("--jobs", type=int, default=100_000, help="the targets are set for the default, 100,000")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {unknown.pop()}")
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(f"{os.cpu_count()} cores of {processor[0]}, {versions}\n")
    print("| Work | Figure | At most | Notes |\n|---|---|---|---|")
    all_met = True
    for name in options.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="jobwatchd-benchmark-") as folder:
            for result in BENCHMARKS[name](Path(folder), options.jobs):
                print(result.row(), flush=True)
                all_met &= result.met
    return 0 if all_met else 1


sys.exit(main())
