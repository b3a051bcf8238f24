"""Leading a job that was tracked under its other id to its one row."""

from datetime import datetime

from jobwatchd.model.observation import Observation
from jobwatchd.model.origins import Origin
from jobwatchd.model.tracked import Tracked
from jobwatchd.rules.identity import Match, match
from jobwatchd.store import Connection, aliases, polling, watchlist


def lead_to_row(connection: Connection, cluster: str, job: Tracked, seen: Observation, at: datetime) -> int | None:
    """`seen` has `job`'s id as its alias. Returns the row that is left, or None if the job was forgotten meanwhile."""
    if not polling.by_row_id(connection, [job.id]):
        return None
    row = job.id
    if match(job, seen) is Match.NEWER:  # an ended job's id was tracked again, and now means this one
        watchlist.supersede(connection, [row])
        row = watchlist.add(connection, cluster, [job.job_id], Origin.EXPLICIT, at)[job.job_id]
    holder = polling.current(connection, cluster, [seen.job_id]).get(seen.job_id)
    relation = match(holder, seen) if holder else None
    if holder and relation is Match.SAME:
        aliases.merge(connection, row, holder.id)
        return holder.id
    if holder and relation is Match.NEWER:
        watchlist.supersede(connection, [holder.id])
    aliases.rename(connection, row, seen.job_id, superseded=relation is Match.OLDER)
    return row
