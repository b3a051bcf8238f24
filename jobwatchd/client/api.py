"""`jobwatchd.Client`."""

import builtins
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any, overload

from jobwatchd.client import event_log, listing, records
from jobwatchd.client.filters import checked
from jobwatchd.client.freshening import freshen
from jobwatchd.client.names import as_texts
from jobwatchd.client.session import Session, load
from jobwatchd.model.errors import UsageError
from jobwatchd.model.failures import parse_failure
from jobwatchd.model.job import Job, JobRef, Transition, plain
from jobwatchd.model.selection import USUAL_REPORT, Selection
from jobwatchd.model.spec import JobSpec, PathName
from jobwatchd.model.states import State
from jobwatchd.model.units import parse_duration, parse_moment
from jobwatchd.processes import now
from jobwatchd.schedulers.submission.submitter import Verb
from jobwatchd.store import queries, watchlist

Duration = timedelta | float | str
Moment = date | Duration
Filter = str | Iterable[str] | None
Folders = PathName | Iterable[PathName] | None
Jobs = builtins.list[Job]
Refs = builtins.list[JobRef] | builtins.list[Job] | builtins.list[str] | tuple[JobRef, ...]


class Client:
    """A job is named by a `Job`, by an id in any spelling that its scheduler accepts, or by `CLUSTER:ID`.

    `config` is the path of a configuration file; without it, the file is looked for as the command line does.
    A client holds nothing open, and threads can share one.
    """

    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        self._session = Session(config)

    @overload
    def track(self, jobs: JobRef, *, tags: Sequence[str] = ()) -> Job: ...
    @overload
    def track(self, jobs: Refs, *, tags: Sequence[str] = ()) -> Jobs: ...
    def track(self, jobs: JobRef | Refs, *, tags: Sequence[str] = ()) -> Job | Jobs:
        """Starts watching a job, or a list of them. The scheduler is not asked about them."""
        names, tags = self._session.names(as_texts(jobs)), records.checked_tags(tags)
        with self._session.database.write() as connection:
            watchlist.add_tags(connection, self._session.track(connection, names).values(), tags)
            return _like(jobs, load(connection, names))

    def submit(self, spec: JobSpec, *, cluster: str | None = None) -> Job:
        """Submits and tracks. After a `SubmitUncertainError` the job may exist, so do not simply try again."""
        from jobwatchd.client.submitting import Submission

        submission = Submission(self._session, spec, cluster)
        submission.check_database()
        with submission.noting_progress():
            return submission.submit()

    def rerun(
        self,
        job: JobRef,
        *,
        cause: Filter = None,
        memory: int | str | None = None,
        time: Duration | None = None,
        script: PathName | None = None,
        args: Sequence[PathName] = (),
        native: Sequence[str] = (),
        original: bool = False,
    ) -> Jobs:
        """Submits again what failed or timed out. Returns the new jobs: none if nothing did, and mostly one.

        `memory` and `time` take a factor such as "2x", or an amount. Each remark is a `UserWarning`.
        """
        from jobwatchd.client.rerunning import Rerun, Wishes, job_to_rerun

        if isinstance(args, str) or isinstance(native, str) or (args and script is None):
            raise UsageError("args and native are lists of text, and args needs a script")
        command = [] if script is None else [os.fspath(word) for word in (script, *args)]
        causes = [cause] if isinstance(cause, str) else [*(cause or ())]
        wishes = Wishes.of(causes, time, memory, command=command, native=native, original=original)
        found = self.get(job) if isinstance(job, Job) else job_to_rerun(self._session, as_texts(job))
        with Rerun(self._session, found, wishes) as run:
            jobs = [*run.submit()]
        for note in run.notes:
            warnings.warn(note, stacklevel=2)
        return jobs

    def get(self, job: JobRef) -> Job:
        """The job as the database has it now."""
        freshen(self._session)
        if isinstance(job, Job):
            return records.reload(self._session, job)
        return _only(job, self._session.stored(as_texts(job)))

    def list(
        self,
        *,
        state: Filter = None,
        cluster: Filter = None,
        owner: Filter = None,
        tag: Filter = None,
        name: Filter = None,
        cause: Filter = None,
        host: Filter = None,
        work_dir: Folders = None,
        since: Moment | None = None,
        until: Moment | None = None,
        tasks: bool = False,
        limit: int | None = None,
    ) -> Jobs:
        """In the order in which they were added. `tasks` adds the tasks of arrays, and `limit` keeps the latest.

        `since` and `until` take a time or an age, and each other filter one value or several.
        """
        selection = _selection(state, cluster, owner, tag, name, cause, host, work_dir, since, until, tasks=tasks)
        return [*listing.as_added(self._session, selection, limit, details=True)]

    @overload
    def wait(
        self, jobs: JobRef, timeout: Duration | None = None, *, output: bool = False, follow_reruns: bool = False
    ) -> Job: ...
    @overload
    def wait(
        self, jobs: Refs, timeout: Duration | None = None, *, output: bool = False, follow_reruns: bool = False
    ) -> Jobs: ...
    def wait(
        self, jobs: JobRef | Refs, timeout: Duration | None = None, *, output: bool = False, follow_reruns: bool = False
    ) -> Job | Jobs:
        """Returns a job, or a list of them, once it has ended, however that was. Raises `WaitTimeoutError`.

        It polls by itself when no daemon does; with a timeout of 0, once. `output` also waits for the output files.
        With `follow_reruns` it goes on through retries and reruns, and returns the run that gives the final outcome.
        """
        from jobwatchd.client.following import wait_through
        from jobwatchd.client.waiting import wait_for

        seconds = math.inf if timeout is None else _duration(timeout).total_seconds()
        names = self._session.names(as_texts(jobs), stored_first=True)
        clusters, first_wait = {name.cluster for name in names}, partial(wait_for, self._session, names, seconds)
        ended = wait_through(self._session, clusters, first_wait, seconds, output=output, follow_reruns=follow_reruns)
        return _like(jobs, ended)

    def cancel(self, job: JobRef) -> bool:
        """Returns False, and does nothing, if the job has already ended and no retry of it is waiting."""
        return self._control(Verb.CANCEL, job)

    def hold(self, job: JobRef) -> bool:
        """Returns False if the job has already ended."""
        return self._control(Verb.HOLD, job)

    def release(self, job: JobRef) -> bool:
        """Returns False if the job has already ended."""
        return self._control(Verb.RELEASE, job)

    def transitions(self, after: int = 0, *, limit: int | None = None) -> builtins.list[Transition]:
        """The changes of all jobs, in order. Pass the `id` of the last one that you handled to get only new ones."""
        with self._session.database.read() as connection:
            return queries.transitions_after(connection, after, limit)

    def events(
        self,
        after: int | None = None,
        *,
        follow: bool = False,
        state: Filter = None,
        cluster: Filter = None,
        owner: Filter = None,
        tag: Filter = None,
        name: Filter = None,
        cause: Filter = None,
        host: Filter = None,
        work_dir: Folders = None,
        since: Moment | None = None,
        until: Moment | None = None,
        tasks: bool = False,
    ) -> Iterator[dict[str, Any]]:
        """What hooks get, in order, each with a `cursor`. Pass that of the last one that you handled as `after`.

        With `follow` it goes on waiting for new ones. The filters are those of `list`.
        """
        selection = _selection(state, cluster, owner, tag, name, cause, host, work_dir, since, until, tasks=tasks)
        entries = event_log.read(self._session, selection, after, follow=follow)
        return (entry.event() | {"cursor": entry.cursor} for entry in entries)

    def why(self, job: JobRef | None = None) -> builtins.list[dict[str, Any]]:
        """What `why --json` prints: a job's or an array's failures by reason. Without a job, your latest failure."""
        from jobwatchd.client import why

        freshen(self._session)
        found = why.latest_failure(self._session) if job is None else self.get(job)
        return [*map(plain, why.explain(self._session, found).groups)] if found else []

    def overview(
        self,
        *,
        cluster: Filter = None,
        owner: Filter = None,
        tag: Filter = None,
        name: Filter = None,
        cause: Filter = None,
        host: Filter = None,
        work_dir: Folders = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> dict[str, Any]:
        """What `top --json` prints: counts, arrays, running jobs, the last day's failures and each cluster's health."""
        from jobwatchd.client.overview import figures

        selection = _selection(None, cluster, owner, tag, name, cause, host, work_dir, since, until)
        return figures(self._session, checked(self._session, selection))

    def report(
        self,
        since: Moment = USUAL_REPORT,
        until: Moment = 0,
        *,
        state: Filter = None,
        cluster: Filter = None,
        owner: Filter = None,
        tag: Filter = None,
        name: Filter = None,
        cause: Filter = None,
        host: Filter = None,
        work_dir: Folders = None,
    ) -> dict[str, Any]:
        """What `report --json` prints. Each end of the period is a time or an age."""
        from jobwatchd.client.reporting import period_of, report

        selection = _selection(state, cluster, owner, tag, name, cause, host, work_dir)
        return report(self._session, period_of(self._session, selection, _moment(since), _moment(until))).figures()

    def forget(self, jobs: JobRef | Refs) -> None:
        """Stops watching jobs, and deletes their records. The jobs themselves run on."""
        records.forget(self._session, as_texts(jobs))

    def prune(self, older_than: Duration, *, dry_run: bool = False) -> int:
        """Deletes the jobs that ended longer ago, and returns their number. An array counts as one."""
        from jobwatchd.client.pruning import prune

        return prune(self._session.database, _duration(older_than), dry_run=dry_run)

    def _control(self, verb: Verb, job: JobRef) -> bool:
        from jobwatchd.client.control import control

        names = self._session.names(as_texts(job), stored_first=True)
        return any([control(self._session, verb, name) for name in names])  # noqa: C419 (each must be tried)


def _duration(value: Duration) -> timedelta:
    try:
        return parse_duration(value)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _moment(value: Moment) -> datetime:
    try:
        return parse_moment(value, now())
    except ValueError as error:
        raise UsageError(str(error)) from None


def _selection(
    state: Filter,
    cluster: Filter,
    owner: Filter,
    tag: Filter,
    name: Filter,
    cause: Filter,
    host: Filter,
    work_dir: Folders,
    since: Moment | None = None,
    until: Moment | None = None,
    *,
    tasks: bool = True,
) -> Selection:
    try:
        return Selection(
            states=[State(word.lower()) for word in _texts(state)],
            clusters=_texts(cluster),
            owners=_texts(owner),
            tags=_texts(tag),
            names=_texts(name),
            causes=[*map(parse_failure, _texts(cause))],
            hosts=_texts(host),
            work_dirs=_texts(work_dir),
            since=None if since is None else _moment(since),
            until=None if until is None else _moment(until),
            tasks=tasks,
        )
    except ValueError as error:
        raise UsageError(str(error)) from None


def _texts(given: Folders) -> builtins.list[str]:
    return [os.fspath(it) for it in ([given] if isinstance(given, str | os.PathLike) else given or ())]


def _like(given: JobRef | Refs, jobs: Jobs) -> Job | Jobs:
    return _only(given, jobs) if isinstance(given, JobRef) else jobs


def _only(given: JobRef, jobs: Jobs) -> Job:
    if len(jobs) > 1:
        raise UsageError(f"{given} names several jobs; pass it in a list")
    return jobs[0]
