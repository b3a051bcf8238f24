"""Slurm's live queue, which also shows ended jobs for MinJobAge seconds."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import is_component, split_task
from jobwatchd.model.observation import Answer, Followup, NotFound, Observation
from jobwatchd.model.states import WAITING, State
from jobwatchd.model.tracked import Tracked
from jobwatchd.model.units import clock_seconds, size_bytes
from jobwatchd.schedulers.base import Listing, LiveQueue, Owners, Sighting
from jobwatchd.schedulers.slurm.families import parents_of
from jobwatchd.schedulers.slurm.ids import whole_job
from jobwatchd.schedulers.slurm.states import apply_outcome, require_state, state_of
from jobwatchd.schedulers.slurm.table import DELIMITER, IDS_PER_CALL, Table
from jobwatchd.schedulers.text import Unreadable, from_epoch, integer, within_limit

# The first seven are all that a quiet poll reads.
COLUMNS = (
    *("JobArrayID", "State", "Reason", "UserName", "SubmitTime", "RestartCnt", "JobID"),
    *("exit_code", "StartTime", "EndTime", "NodeList", "Partition", "Account", "QOS", "NumCPUs", "TimeLimit"),
    *("TimeUsed", "MinMemory", "tres-alloc", "Name", "WorkDir", "StdOut", "StdErr", "BatchFlag"),
)
_FORMAT = ",".join(f"{column}:{DELIMITER}" for column in COLUMNS).removesuffix(DELIMITER)
_NOTHING = ("", "(null)", "None", "N/A", "n/a")
_PATTERN = re.compile(r"%(\d*)(.)")


def interpret(row: str) -> Observation:
    values = within_limit(row).split(DELIMITER)
    if len(values) != len(COLUMNS):
        raise Unreadable("it has the wrong number of columns")
    fields = dict(zip(COLUMNS, values, strict=True))
    given = {column: value for column, value in fields.items() if value not in _NOTHING}
    get = given.get
    job = Observation(
        job_id=fields["JobArrayID"],
        full_id=fields["JobArrayID"],
        source="squeue",
        state=require_state(fields["State"], fields["Reason"]),
        raw_state=fields["State"],
        name=fields["Name"],
        owner=get("UserName"),
        queue=get("Partition"),
        account=get("Account"),
        work_dir=get("WorkDir"),
        cpus=integer(get("NumCPUs")),
        walltime_limit_s=clock_seconds(get("TimeLimit")),
        details=fields,
    )
    restarts = integer(get("RestartCnt")) or 0
    if restarts:
        job.requeued_at = from_epoch(get("SubmitTime"))
    else:
        job.submitted_at = from_epoch(get("SubmitTime"))
    # The times of a waiting job are forecasts, and one that is cancelled gets a start time. Its nodes tell.
    ran = job.state not in WAITING and "NodeList" in given
    job.runs = restarts + ran
    if ran:
        job.started_at, job.hosts = from_epoch(get("StartTime")), get("NodeList")
        job.walltime_s = clock_seconds(get("TimeUsed"))
    if memory := get("MinMemory") != "0" and re.search(r"\bmem=([\d.]+\w)", get("tres-alloc", "")):
        job.mem_requested_bytes = size_bytes(memory[1])
    job.stdout_path = _output_path(get("StdOut"), job, fields, ran)
    job.stderr_path = _output_path(get("StdErr") or get("StdOut"), job, fields, ran)
    if job.state.ended:
        _read_outcome(job, fields, ran)
    elif job.state in WAITING:
        job.message = get("Reason")
    return job


def _read_outcome(job: Observation, fields: dict[str, str], ran: bool) -> None:
    job.ended_at = from_epoch(fields["EndTime"])
    # A job that succeeded or failed ran, even where its nodes are no longer shown.
    job.never_ran = not ran and job.state in (State.CANCELLED, State.TIMEOUT)
    # An allocation that is stopped has no script whose code this could be.
    no_script = fields["BatchFlag"] == "0" and job.state in (State.CANCELLED, State.TIMEOUT)
    apply_outcome(job, fields["State"], "" if no_script else fields["exit_code"])
    # Only sacct has the CPU time and the memory used, and tells whether Slurm or a person cancelled a stuck job.
    if ran or fields["Reason"] == "DependencyNeverSatisfied":
        job.followup = Followup.OPTIONAL


def _output_path(pattern: str | None, job: Observation, fields: dict[str, str], ran: bool) -> str | None:
    """squeue prints the file name's pattern as it was given. None while a part of it is still undecided."""
    if pattern is None or fields["BatchFlag"] == "0":
        return None
    array_id, index = (None, None) if is_component(job.job_id) else split_task(job.job_id)
    if array_id and re.fullmatch(rf"slurm-(?:{array_id}|{integer(fields['JobID'])})\.out", posixpath.basename(pattern)):
        # 22.05 shows a task with the default of a plain job.
        pattern = posixpath.join(posixpath.dirname(pattern), "slurm-%A_%a.out")
    own_id = fields["JobID"] if ran or not array_id else None  # a task gets its own id as it starts
    known = {
        "%": "%",
        "A": array_id or own_id,
        "a": str(index) if array_id else "4294967294",
        "j": own_id,
        "x": job.name,
        "u": job.owner,
        "n": "0",
        "t": "0",
        "s": "batch",
        "N": job.hosts if job.hosts and re.fullmatch(r"[\w.-]+", job.hosts) else None,
    }
    if any(known.get(letter) is None for _, letter in _PATTERN.findall(pattern)):
        return None

    def expand(match: re.Match[str]) -> str:
        value = str(known[match[2]])
        return value.zfill(min(int(match[1][:3] or 0), 10)) if value.isdigit() else value

    return posixpath.join(job.work_dir or "", _PATTERN.sub(expand, pattern))


def _sighting(row: str) -> Sighting:
    job_id, raw_state, reason, owner, submitted, restarts, *_ = [*row.split(DELIMITER, 6), "", "", "", "", ""]
    return Sighting(job_id, owner, f"{state_of(raw_state, reason) or raw_state} {submitted} {restarts}", row)


class Squeue(LiveQueue):
    name = "squeue"
    lists_ended_jobs = True

    def listing(self, owners: Owners) -> Listing:
        def sightings(_: Listing) -> Iterator[Sighting]:
            table = self._squeue(*(["-u", ",".join(sorted(owners))] if owners else []))
            yield from map(_sighting, table)
            table.require_whole()
            if "Invalid user" in table.reply.stderr:
                self.site.warn("squeue does not know a user", cause=table.reply.stderr.strip()[:200])

        return Listing(sightings)

    def read(self, sighting: Sighting) -> Observation:
        return interpret(sighting.record)

    def ask(self, jobs: Sequence[Tracked]) -> Iterator[Answer]:
        wanted = {job.job_id for job in jobs}
        shown: set[str] = set()
        parts: dict[str, list[Observation]] = {}
        for job_ids in batched(sorted({whole_job(job_id) for job_id in wanted}), IDS_PER_CALL):
            table = self._squeue("-j", ",".join(job_ids))
            for sighting in map(_sighting, table):
                whole = whole_job(sighting.job_id)
                own_id = "".join(sighting.record.split(DELIMITER, 7)[6:7])
                # A task also answers to an id of its own, which is what $SLURM_JOB_ID holds.
                names = wanted & {sighting.job_id, whole, own_id}
                shown |= names
                records = self.read_or_warn(sighting) if names else []
                if whole in names and whole != sighting.job_id:
                    # A task whose row cannot be read is still part of its array.
                    unread = Observation(
                        job_id=sighting.job_id, source=self.name, state=State.UNKNOWN, owner=sighting.owner
                    )
                    parts.setdefault(whole, []).extend(records or [unread])
                    names.remove(whole)
                yield from (replace(seen, job_id=name) for name in names for seen in records)
            # A single unknown id is an error; among several it is just left out.
            if len(job_ids) > 1 or "Invalid job id specified" not in table.reply.stderr:
                table.require_whole()
        for job_id, members in parts.items():
            yield from parents_of(job_id, members)
        yield from map(NotFound, wanted - shown)

    def _squeue(self, *selection: str) -> Table:
        # --all includes hidden partitions, and -r gives each waiting task a row.
        return Table(self.site.runner, ["squeue", "--all", "-r", "-t", "all", "-O", _FORMAT, *selection], len(COLUMNS))
