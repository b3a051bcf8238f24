"""Slurm's accounting database."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import is_component
from jobwatchd.model.observation import Answer, NotFound, Observation, Silence
from jobwatchd.model.states import WAITING
from jobwatchd.model.tracked import Tracked
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Ending, History, Owners, Source
from jobwatchd.schedulers.runner import Unavailable
from jobwatchd.schedulers.slurm.families import parents_of
from jobwatchd.schedulers.slurm.ids import parse_id, whole_job
from jobwatchd.schedulers.slurm.sacct_record import COLUMNS, by_submission, group_steps, interpret, join_runs
from jobwatchd.schedulers.slurm.table import DELIMITER, IDS_PER_CALL, Table
from jobwatchd.schedulers.text import Unreadable, from_epoch

_ENDED_STATES = "BF,CA,CD,DL,F,NF,OOM,PR,TO"
# Sites limit the period of one query (MaxQueryTimeRange).
_WINDOW = timedelta(days=7)
_SWITCHED_OFF = re.compile(r"accounting storage is disabled|Access/permission denied", re.IGNORECASE)


class Sacct(Source, History):
    name = "sacct"
    to_enable = "an admin can set up slurmdbd"

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        runs, unreadable = self._runs([job.job_id for job in jobs])
        # A task inside a range of waiting or cancelled tasks is found only through its array.
        missing = {whole_job(job.job_id) for job in jobs if job.job_id not in runs} - {job.job_id for job in jobs}
        through_array, more_unreadable = self._runs(sorted(missing), "-X")
        runs, unreadable = through_array | runs, unreadable | more_unreadable
        found = {job_id: join_runs(its_runs) for job_id, its_runs in runs.items()}
        parts: dict[str, list[Observation]] = {}
        own_ids: dict[str, list[Observation]] = {}
        for job_id, generations in found.items():
            if (whole := whole_job(job_id)) != job_id:
                parts.setdefault(whole, []).extend(generations)
                own_ids[(generations[-1].details or {}).get("JobIDRaw", "")] = generations[-1:]
        for job in jobs:
            if job.job_id in unreadable:
                continue
            own = found.get(job.job_id, [])
            if job.job_id in parts:
                own = sorted([*own, *parents_of(job.job_id, parts[job.job_id])], key=by_submission)
            if own := own or [replace(task, job_id=job.job_id) for task in own_ids.get(job.job_id, ())]:
                yield from (seen for seen in own if seen.state.ended or seen.members)
                # After an outage slurmdbd is told late, and until then shows the job as it last heard of it.
                if not (own[-1].state.ended or own[-1].members):
                    yield NotFound(job.job_id, Silence.BEHIND)
            else:
                dropped = whole_job(job.job_id) in parts and job.state in WAITING and not is_component(job.job_id)
                yield NotFound(job.job_id, Silence.DROPPED if dropped else Silence.ABSENT)

    def endings(self, owners: Owners, since: datetime) -> Iterator[Ending]:
        users = ["-u", ",".join(sorted(owners))] if owners else ["-a"]
        while since < (present := now()):
            # Relative times, because sacct reads absolute ones in a zone of its own.
            start = math.ceil((present - since).total_seconds())
            end = max(start - int(_WINDOW.total_seconds()) + 60, 0)
            period = ["-S", f"now-{start}seconds", "-E", f"now-{end}seconds" if end else "now"]
            for job_ids, owner, ended in self._sacct(
                ("JobID", "User", "End"), "-X", "-s", _ENDED_STATES, *users, *period
            ):
                yield from (Ending(job_id, owner, from_epoch(ended)) for job_id in parse_id(job_ids))
            if not end:
                return
            since += _WINDOW - timedelta(minutes=5)

    def _runs(self, job_ids: Sequence[str], *options: str) -> tuple[dict[str, list[Observation]], set[str]]:
        """Every run of these jobs by id, and the ids of records that cannot be read."""
        runs: dict[str, list[Observation]] = {}
        unreadable: set[str] = set()
        for batch in batched(job_ids, IDS_PER_CALL):
            # -D also shows earlier runs, and the older jobs that had an id.
            for run in group_steps(self._sacct(COLUMNS, "-D", *options, "-j", ",".join(batch))):
                ids = parse_id(run.fields["JobID"])
                try:
                    if not ids or len(run.fields) != len(COLUMNS):
                        raise Unreadable("its id or its columns make no sense")
                    seen = interpret(run)
                except Unreadable as error:
                    self.site.warn_unreadable(self.name, run.fields["JobID"], error)
                    unreadable.update(ids, [run.fields["JobID"].partition("_")[0]])
                    continue
                for job_id in ids:
                    own = seen if job_id == seen.job_id else replace(seen, job_id=job_id, full_id=job_id)
                    runs.setdefault(job_id, []).append(own)
        return runs, unreadable

    def _sacct(self, columns: Sequence[str], *selection: str) -> Iterator[list[str]]:
        argv = ["sacct", "-P", "--noconvert", f"--delimiter={DELIMITER}", "-o", ",".join(columns), *selection]
        table = Table(self.site.runner, argv, len(columns))
        for row in table:
            yield row.split(DELIMITER, len(columns) - 1)
        if _SWITCHED_OFF.search(table.reply.stderr):
            raise Unavailable(table.reply.complaint())
        table.require_whole()
