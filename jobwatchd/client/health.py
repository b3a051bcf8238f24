"""How fresh the database is, and who keeps it so."""

from dataclasses import dataclass
from datetime import datetime

from jobwatchd.client.session import Session
from jobwatchd.config.backends import is_backend
from jobwatchd.model.freshness import Health
from jobwatchd.processes import ProcessId, now
from jobwatchd.store import Connection, clusters, leases, status


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    scheduler: str
    last_poll_at: datetime | None
    last_success_at: datetime | None
    last_poll_s: float | None
    last_poll_commands: int | None
    last_error: str | None
    polled_by: str | None
    stale: bool
    open_jobs: dict[str, int]


def cluster_statuses(session: Session, *, count: bool = True) -> list[ClusterStatus]:
    with session.database.read() as connection:
        stored, counts = clusters.all_health(connection), status.job_counts(connection, open_only=True) if count else {}
        found = []
        for name, scheduler in session.known_clusters(connection).items():
            health = stored.get(name) or Health(name, scheduler)
            holder = poller_of(connection, name, scheduler)
            found.append(
                ClusterStatus(
                    name,
                    scheduler,
                    health.last_poll_at,
                    health.last_success_at,
                    health.last_poll_s,
                    health.last_poll_commands,
                    health.last_error,
                    holder.label if holder else None,
                    health.is_stale(now()),
                    {str(state): count for (cluster, state), count in counts.items() if cluster == name},
                )
            )
    return found


def poller_of(connection: Connection, name: str, scheduler: str) -> ProcessId | None:
    # Nearly every lease has its cluster's name, and to look for that loads no back end.
    if holder := leases.holder(connection, name):
        return holder
    # Another host that shares the database may have a back end that this one lacks.
    if not is_backend(scheduler):
        return None
    from jobwatchd.schedulers.registry import backend_class

    return leases.holder(connection, backend_class(scheduler).lease_scope(name))
