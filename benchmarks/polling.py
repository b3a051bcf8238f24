"""What a poll costs."""

import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from benchmarks import lsf, peers
from benchmarks.results import Result, wall_s
from benchmarks.sites import JOBWATCHD, Cost, Site, costs_of

_WATCH_WRITES = """
CREATE TABLE IF NOT EXISTS written (job);;
CREATE TRIGGER watch AFTER UPDATE ON jobs BEGIN INSERT INTO written VALUES (new.id); END
"""
# Copies of an ended row, with new ids.
_ADD_ENDED = """
WITH RECURSIVE number(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM number WHERE n < {count})
INSERT INTO jobs (cluster, job_id, state, exit_code, name, owner, tracked_at, ended_at, _origin, details)
SELECT cluster, 2000000 + n, 'succeeded', 0, name, owner, tracked_at, tracked_at, _origin, details
FROM number, (SELECT * FROM jobs LIMIT 1)
"""


def _quiet(site: Site, polls: int = 5) -> Cost:
    site.sql(_WATCH_WRITES)
    costs = site.polls(polls)
    if written := site.sql("DROP TRIGGER watch;; SELECT count(*) FROM written"):
        raise SystemExit(f"quiet polls wrote {written:,} job rows")
    return Cost(min(cost.cpu_s for cost in costs), costs[-1].peak_mb, max(cost.commands for cost in costs))


def _in_turns(ours: Mapping[str, Callable[[], Cost]], theirs: Callable[[], float]) -> tuple[dict[str, Cost], float]:
    """The best of each. A machine's speed drifts from minute to minute."""
    rounds = [({name: measure() for name, measure in ours.items()}, theirs()) for _ in range(3)]
    return {name: min(costs[name] for costs, _ in rounds) for name in ours}, min(seconds for _, seconds in rounds)


def _running(folder: Path, scheduler: str, count: int, *, array: bool = False) -> tuple[Site, Cost]:
    site = Site(folder / f"{scheduler}-{count}-{array}", scheduler, count, array=array)
    (first,) = site.polls()
    site.require("running")
    return site, first


def quiet(folder: Path, count: int) -> Iterator[Result]:
    micro = 1e6 / count
    site, first = _running(folder, "pbspro", count)
    sites = {"PBS Pro": site, **_other_sites(folder, count)}
    polls = {name: partial(_quiet, it, polls=3) for name, it in sites.items()}
    costs, theirs = _in_turns(polls, partial(peers.qtoolkit_s, "running", count))
    ours = costs.pop("PBS Pro")
    times = f"{ours.cpu_s * micro:.1f} µs a job against {theirs * micro:.0f}"
    yield Result("Quiet poll on PBS Pro, against qtoolkit's parse", ours.cpu_s / theirs, 0.2, times)
    yield Result("Its peak memory, MB", ours.peak_mb, 200, f"the first poll, which adds every job: {first.peak_mb:.0f}")
    yield Result("Its commands", ours.commands, 3, "no job row written")
    for name, cost in costs.items():
        note = f"{cost.cpu_s * micro:.1f} µs a job, {cost.peak_mb:.0f} MB, commands: {cost.commands}"
        if name == "Slurm":
            note += f"; PSI/J's parser alone, on 3 columns: {peers.psij_s(count) * micro:.1f} µs"
        against, its_cost = ("PBS Pro", ours) if name in ("Torque", "Slurm") else ("Slurm", costs["Slurm"])
        yield Result(f"Quiet poll on {name}, against {against}", cost.cpu_s / its_cost.cpu_s, 1.5, note)

    ours = _quiet(site)
    site.sql(_ADD_ENDED.format(count=10 * count))
    yield Result(f"Quiet poll beside {10 * count:,} ended jobs, against none", _quiet(site).cpu_s / ours.cpu_s, 1.2)
    for arguments in (["list"], ["show", "2000005"]):
        bare, taken = wall_s(
            ["-c", "import sqlalchemy, pydantic"], [JOBWATCHD, "--config", str(site.config), *arguments]
        )
        note = f"{taken * 1000:.0f} ms against {bare * 1000:.0f}"
        yield Result(f"`{arguments[0]}` there, against importing SQLAlchemy and pydantic", taken / bare, 1.5, note)


def _other_sites(folder: Path, count: int) -> dict[str, Site]:
    sites = {name: Site(folder / name, name.lower(), count) for name in ("Torque", "Slurm", "HTCondor")}
    sites |= {name: lsf.LsfSite(folder / dialect, dialect, count) for name, dialect in lsf.DIALECTS.items()}
    for site in sites.values():
        site.polls()
        site.require("running")
    return sites


def million(folder: Path, count: int) -> Iterator[Result]:
    small, large = (_running(folder, "pbspro", size)[0] for size in (count, 10 * count))
    few, many = _quiet(small), _quiet(large)
    work = f"Quiet poll of {10 * count:,} live jobs on PBS Pro"
    yield Result(f"{work}, against a tenth as many", many.cpu_s / few.cpu_s, 12, f"{many.cpu_s:.1f} s")
    yield Result("Its peak memory, MB", many.peak_mb, 400)


def one_array(folder: Path, count: int) -> Iterator[Result]:
    plain, tasks = (_running(folder, "pbspro", 2 * count, array=array)[1].peak_mb for array in (False, True))
    work = f"First poll of one array of {2 * count:,} tasks: peak memory, against as many plain jobs"
    yield Result(work, tasks / plain, 1.5, f"{tasks:.0f} MB against {plain:.0f}")


def _last_poll(site: Site) -> Cost:
    site.enter("ended")
    with site.undone():
        (cost,) = site.polls()
        site.require("succeeded")
    return cost


def ending(folder: Path, count: int) -> Iterator[Result]:
    for array in (False, True):
        totals = []
        for size in (count // 10, count):
            site, first = _running(folder, "pbspro", size, array=array)
            totals.append(first.cpu_s + _last_poll(site).cpu_s)
        what = "tasks" if array else "jobs"
        yield Result(f"Finding and ending {count:,} {what}, against a tenth as many", totals[1] / totals[0], 12)
        if not array:
            costs, theirs = _in_turns({what: partial(_last_poll, site)}, partial(peers.qtoolkit_s, "ended", count))
            best = costs[what]
            note = f"{best.cpu_s * 1e6 / count:.0f} µs a job against {theirs * 1e6 / count:.0f}, {best.peak_mb:.0f} MB"
            note += f"; meanwhile `track` and `list` took at most {_slowest_command(site):.1f} s"
            yield Result("Every job ends in one poll, against qtoolkit's parse", best.cpu_s / theirs, 2, note)


def ending_varied(folder: Path, count: int) -> Iterator[Result]:
    site = Site(folder / "site", "pbspro", count, varied=True)
    site.polls()
    site.require("running")
    peer = partial(peers.qtoolkit_s, "ended", count, varied=True)
    costs, theirs = _in_turns({"jobs": partial(_last_poll, site)}, peer)
    ours = costs["jobs"].cpu_s
    note = f"{ours * 1e6 / count:.0f} µs a job against {theirs * 1e6 / count:.0f}"
    yield Result("Such a poll where each job has its own times, usage and paths", ours / theirs, None, note)


def _slowest_command(site: Site) -> float:
    """During a poll of its own, as the commands would disturb the CPU time of one that is measured."""
    poll, slowest = site.start_polls(1), 0.0
    while poll.poll() is None:
        for arguments in (["track", "1000000"], ["list"]):
            began = time.monotonic()
            subprocess.run([JOBWATCHD, "--config", site.config, *arguments], check=True, capture_output=True)
            slowest = max(slowest, time.monotonic() - began)
        time.sleep(2)
    costs_of(poll)
    return slowest


def vanishing(folder: Path, count: int) -> Iterator[Result]:
    site, _ = _running(folder, "torque", count // 20)
    site.config.write_text(site.config.read_text() + 'grace = "0s"\nsources = ["qstat", "tracejob"]\n')
    site.enter("vanished")
    costs: list[Cost] = []
    while site.sql("SELECT count(*) FROM jobs WHERE ended_at IS NULL") and len(costs) < count:
        costs += site.polls(5)
    site.require("succeeded")
    busy = [cost.commands - 1 for cost in costs if cost.commands > 1]
    note = f"all had their outcome from tracejob after {len(busy)} polls, and none was lost"
    yield Result(f"{site.count:,} jobs vanish on Torque: per-job commands in a poll", max(busy), 100, note)
