"""tracejob, which searches the logs on this host."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta, tzinfo

from jobwatchd.model.observation import Answer
from jobwatchd.model.tracked import Tracked
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Site, Source, or_absent
from jobwatchd.schedulers.pbs import statuses
from jobwatchd.schedulers.pbs.ids import is_moab_id, short_id
from jobwatchd.schedulers.pbs.joblog import Event, JobLog, Kind, fold
from jobwatchd.schedulers.pbs.logtext import STAMP, parse_fields, read_stamp
from jobwatchd.schedulers.runner import Command, Outage, Reply, Unavailable

_HEADER = re.compile(r"^Job: (\S+)", re.MULTILINE)
_LINE = re.compile(rf"^({STAMP})(\.\d+)? +([SA]) +(.*)", re.MULTILINE)
_WRAP = re.compile(r"\n {20,}")
# Torque can leave out the line break after an accounting record that has no text.
_RUN_ON = re.compile(rf"^({STAMP} +A +)(?={STAMP})", re.MULTILINE)
_SUBMISSION = re.compile(r"Job Queued at request of \S+, owner = (\S+), job name = (.*), queue = (\S+)")
_MESSAGES = [
    # After a restart the server enqueues ended jobs too, so the state matters.
    (re.compile(r"Job Queued at request|enqueuing into \S+, state [123] hop"), Kind.QUEUED),
    (re.compile(r"Job Run at request"), Kind.STARTED),
    (re.compile(r"Exit_status="), Kind.EXITED),
    (re.compile(r"Job Rerun|Job requeued"), Kind.REQUEUED),
    (re.compile(r"Job (?:to be )?deleted at request of (\S+)"), Kind.DELETED),
    (
        re.compile(
            r"(Job deleted(?:,| as result).*|purging job \S+ without checking MOM"
            r"|\S+ Finished job did not satisfy dependency|Dependency request for job rejected.*)"
        ),
        Kind.ABORTED,
    ),
    (re.compile(r"dequeuing from \S+, state (?:COMPLETE|EXITING|[FXE5]\b)"), Kind.DEQUEUED),
]
# How far back to look for a job that was tracked but never seen.
_UNSEEN_AGE = timedelta(days=7)


def parse(text: str, zone: tzinfo | None) -> list[JobLog]:
    header = _HEADER.search(text)
    if header is None:
        return []
    # tracejob sorts by whole seconds only.
    lines = _LINE.findall(_RUN_ON.sub("", _WRAP.sub(" ", text)))
    lines.sort(key=lambda line: (read_stamp(line[0], zone), line[2] == "A", line[1]))
    events = (_event(stamp, log, message.rstrip(), zone) for stamp, _, log, message in lines)
    return list(fold(header[1], filter(None, events)))


def _event(stamp: str, log: str, message: str, zone: tzinfo | None) -> Event | None:
    at = read_stamp(stamp, zone)
    if log == "A":
        # The record's type is left out, so only the server's own lines tell what happened.
        return Event(Kind.NOTED, at, parse_fields(message)) if message.startswith("user=") else None
    for pattern, kind in _MESSAGES:
        if match := pattern.match(message):
            fields = parse_fields(message) if kind is Kind.EXITED else {}
            if submission := _SUBMISSION.match(message):
                fields = dict(zip(("owner", "jobname", "queue"), submission.groups(), strict=True))
            return Event(kind, at, fields, match[1] if match.groups() else "")
    return None


class Tracejob(Source):
    name = "tracejob"
    per_job = True
    to_enable = "run jobwatchd where the server's server_logs folder can be read, and tracejob is on the path"

    def __init__(self, site: Site, verdicts: statuses.Verdicts, options: Sequence[str]) -> None:
        super().__init__(site)
        self._verdicts = verdicts
        self._options = options

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        for job in jobs:
            logs = [] if is_moab_id(job.job_id) else self._trace(job)
            # The id is matched as a prefix, so `5` also finds the tasks of an array `5[]`.
            found = [log.observation(self.name, self._verdicts) for log in logs if short_id(log.full_id) == job.job_id]
            # A log that stops short of the end does not prove that the job runs.
            yield from or_absent(job, [seen for seen in found if seen.state.ended])

    def _trace(self, job: Tracked) -> list[JobLog]:
        config = self.site.config
        since = job.started_at or job.submitted_at or job.not_before or job.tracked_at - _UNSEEN_AGE
        # One day for today, and one in case the server's zone is ahead of ours.
        days = max(min(now() - since, config.lookback).days, 0) + 2
        # -z keeps repeated lines; -l and -m leave out the scheduler's and the node's logs.
        argv = ["tracejob", *self._options, "-z", "-l", "-m", "-n", str(days), job.job_id]
        reply = self.site.runner.run(Command(argv, env={"TZ": config.timezone.key} if config.timezone else {}))
        if reply.returncode and "Couldn't find Job Id" not in reply.stderr:
            raise Outage(reply.complaint())
        logs = parse(reply.stdout, self.site.zone())
        if not logs:
            _require_evidence(reply, days)
        return logs


def _require_evidence(reply: Reply, days: int) -> None:
    """The exit status is the same whether the job is unknown or the logs cannot be read."""
    notes = [line for line in reply.stderr.splitlines() if line.strip()]
    server = [line for line in notes if "/server_logs/" in line]
    if any("No matching job records" in line for line in server):
        return
    if any("Permission denied" in line for line in server):
        raise Unavailable("tracejob may not read the server's logs")
    if len(server) >= days:
        raise Unavailable("tracejob finds no server logs on this host")
    if "Couldn't find Job Id" not in reply.stderr and not all(line.startswith("/") for line in notes):
        raise Outage(reply.complaint())
