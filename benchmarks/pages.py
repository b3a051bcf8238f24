"""The dashboard's pages, with a long history and a large array against a hundredth of each."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.polls import peak_mb
from benchmarks.results import Result
from jobwatchd.processes import user_name
from tests.support.app import App
from tests.web.dashboard import Dashboard

_ARRAY = 90_000_000
_RUNNING = 100  # jobs, and as many tasks
_PAGES = {
    "Now": "/",
    "Jobs": "/jobs",
    "Jobs, page 20 of the failed": "/jobs?state=failed&page=20",
    "Jobs of a week, by memory": "/jobs?since=7d&sort=-max_rss_bytes",
    "All jobs, by memory": "/jobs?sort=-max_rss_bytes",
    "Jobs, with a filter that none matches": "/jobs?name=none",
    "A job": "/jobs/120",
    "The oldest failed job, whose cause is not stored": "/jobs/20",
    "A task": f"/jobs/{_ARRAY}_20",
    "The array": f"/jobs/{_ARRAY}",
    "`/api/jobs`": "/api/jobs",
    "The report of five days before the array": "/report?since=7d&until=2d",
    "The report of the week with the array": "/report",
    "The report of all jobs": "/report?since=1000d",
}
_HEADINGS = ("job_id", "name", "state", "owner", "walltime_s", "max_rss_bytes", "ended_at")
# Row `n` ended `age` seconds ago. One job in 20 fails, with a stored line of its own, and one in 100 times out.
_INSERT = """
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}),
made AS (
    SELECT n, {age} AS age, 30 + n * 7919 % 7000 AS ran, n * n % 3001 AS waited, {open_state} AS open FROM numbers),
dated AS (
    SELECT *, open IS NULL AS ended, open IS NULL AND n % 20 = 0 AS failed, open IS NOT 'queued' AS started FROM made)
INSERT INTO jobs (
    cluster, _origin, tracked_at, owner, job_id, parent, array_index, name, state, exit_code, cause, cause_text,
    submitted_at, started_at, ended_at, hosts, work_dir, stdout_path,
    cpus, walltime_limit_s, mem_requested_bytes, walltime_s, cpu_time_s, max_rss_bytes)
SELECT 'main', 'discovered', datetime('now'), ?1, {job_id}, {identity},
    coalesce(open, CASE WHEN failed THEN 'failed' WHEN n % 100 = 1 THEN 'timeout' ELSE 'succeeded' END),
    CASE WHEN ended THEN failed END, CASE WHEN failed THEN 'missing_file' END,
    CASE WHEN failed THEN 'cat: sample' || n || '.fa: No such file or directory' END,
    datetime('now', -(age + ran + waited) || ' seconds'),
    CASE WHEN started THEN datetime('now', -(age + ran) || ' seconds') END,
    CASE WHEN ended THEN datetime('now', -age || ' seconds') END,
    CASE WHEN started THEN 'node' || (n % 199) END, ?2, ?2 || '/' || {job_id} || '.out',
    1 << (n % 5), 7200 << (n % 3), 1073741824 << (n % 7), CASE WHEN ended THEN ran END,
    CASE WHEN ended THEN ran * (1 + n % 11) / 11 END, CASE WHEN ended THEN 1048576 * (1 + n * 31 % 1000) END
FROM dated
"""


class _Visit(NamedTuple):
    seconds: float
    size: int


def with_history(folder: Path, count: int) -> App:
    """A job ended every minute. An array of a tenth as many tasks has got half way in the last 12 hours."""
    folder.mkdir()
    for job_id in (20, 120, f"{_ARRAY}_20"):
        (folder / f"{job_id}.out").write_text("a line of the job's output\n" * 100_000)
    app, tasks = App(folder), count // 10
    app.configure(main={"scheduler": "slurm"})
    app.run("track", _ARRAY)
    app.sql(
        "UPDATE jobs SET _is_array = 1, name = 'sweep', state = 'running', started_at = datetime('now', '-12 hours')"
    )
    history = {
        "age": f"60 * ({count} - n)",
        "open_state": f"CASE WHEN n > {count - _RUNNING} THEN 'running' END",
        "identity": "NULL, NULL, 'step-' || (n % 37)",
    }
    array = {
        "age": f"max(43200 - 86400 * n / {tasks}, 0)",
        "open_state": f"CASE WHEN n > {tasks // 2 + _RUNNING} THEN 'queued' WHEN n > {tasks // 2} THEN 'running' END",
        "identity": "1, n, 'sweep'",
    }
    for statement in (
        _INSERT.format(count=count, job_id="n", **history),
        _INSERT.format(count=tasks, job_id=f"'{_ARRAY}_' || n", **array),
    ):
        app.sql(statement, user_name(), str(folder))
    app.sql("UPDATE jobs SET cause = NULL, cause_text = NULL WHERE job_id = '20'")
    return app


def _visit(web: Dashboard, path: str) -> _Visit:
    began = time.perf_counter()
    size = len(web.get(path).content)
    return _Visit(time.perf_counter() - began, size)


def _best_visits(servers: list[Dashboard], path: str) -> list[_Visit]:
    rounds = [[_visit(web, path) for web in servers] for _ in range(1 if "1000d" in path else 5)]
    return [min(visits) for visits in zip(*rounds, strict=True)]


def _compared(work: str, small: _Visit, large: _Visit) -> Result:
    times = f"{1000 * large.seconds:,.0f} ms against {1000 * small.seconds:,.0f}"
    return Result(work, large.seconds / small.seconds, 3, times)


def browsing(folder: Path, count: int) -> Iterator[Result]:
    """Each page is the best of five by the wall clock, but the slowest is asked once. The server caches no answer."""
    apps = with_history(folder / "small", count // 10), with_history(folder / "large", count * 10)
    try:
        servers, sizes = [*map(Dashboard, apps)], {}
        work = f"Dashboard, {count * 10:,} jobs against {count // 10:,}"
        for name, path in _PAGES.items():
            small, large = _best_visits(servers, path)
            sizes[name] = max(small.size, large.size) / 1000
            yield _compared(f"{work}: {name}", small, large)
        by_headings = (_best_visits(servers, f"/jobs?sort={sign}{it}") for it in _HEADINGS for sign in ("", "-"))
        worst = max(by_headings, key=lambda visits: visits[1].seconds / visits[0].seconds)
        yield _compared(f"{work}: All jobs, by the heading and direction that compare worst", *worst)
        yield Result("The heaviest page, kB", max(sizes.values()), 500, max(sizes, key=sizes.__getitem__))
        yield Result("The server's peak memory after all these, MB", peak_mb(servers[1].process.pid), 150)
    finally:
        for app in apps:
            app.close()
