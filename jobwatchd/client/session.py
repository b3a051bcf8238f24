"""A configuration with its database and clusters: what every command starts from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from jobwatchd.client.names import Name, as_stored, by_cluster, require_cluster
from jobwatchd.config import ClusterConfig, load_config
from jobwatchd.model.errors import UnknownJobError, UsageError
from jobwatchd.model.freshness import ID_STAYS_FOR
from jobwatchd.model.job import Job
from jobwatchd.processes import now
from jobwatchd.store import Connection, aliases, clusters, queries, watchlist
from jobwatchd.store.database import Database

if TYPE_CHECKING:
    from jobwatchd.client.places import Places
    from jobwatchd.schedulers.base import Backend


class Session:
    """The schedulers' code is imported on first use: `list` and `show` need none of it."""

    def __init__(self, config: str | os.PathLike[str] | None) -> None:
        self.config = load_config(config)
        self.database = Database(self.config)

    @cached_property
    def clusters(self) -> dict[str, ClusterConfig]:
        if self.config.clusters:
            return self.config.clusters
        from jobwatchd.schedulers.detect import detect

        return detect()

    def backend(self, cluster: str | None) -> "Backend":
        from jobwatchd.schedulers.registry import open_backend

        if cluster is None:
            schedulers = {name: config.scheduler for name, config in self.clusters.items()}
            cluster, *others = self._places().default_clusters(schedulers)
            if others:
                raise UsageError(f"there are several clusters; choose one of {', '.join(self.clusters)}")
        return open_backend(require_cluster(cluster, self.clusters), self.clusters[cluster], self.config.spool)

    def known_clusters(self, connection: Connection) -> dict[str, str]:
        """The scheduler of each cluster that is configured or in the database. Nothing is detected just to read."""
        stored = {name: health.scheduler for name, health in clusters.all_health(connection).items()}
        return stored | {name: cluster.scheduler for name, cluster in self.config.clusters.items()}

    def names(self, texts: Iterable[str], *, stored_first: bool = False, within: str | None = None) -> list[Name]:
        """For jobs that the database need not have."""
        schedulers = {name: cluster.scheduler for name, cluster in self.clusters.items() if within in (None, name)}
        texts = [f"{within}:{text.strip().removeprefix(f'{within}:')}" for text in texts] if within else texts
        names = self._resolve(texts, schedulers, stored_first=stored_first)
        with self.database.read() as connection:
            # The alias of a job that ended longer ago may be a new job's id, which only a poll can tell.
            return by_own_id(connection, names, ended_after=now() - ID_STAYS_FOR)

    def stored(self, texts: Sequence[str]) -> list[Job]:
        with self.database.read() as connection:
            schedulers = self.known_clusters(connection)
            if texts and not schedulers:
                raise UnknownJobError(f"{texts[0][:80]} is not tracked: the database is empty")
            found = [as_stored(text, schedulers, lambda name: bool(row_ids(connection, [name]))) for text in texts]
        names = [name for known in found for name in known] if all(found) else self._resolve(texts, schedulers)
        with self.database.read() as connection:
            return load(connection, by_own_id(connection, names))

    def register(self, connection: Connection, cluster: str) -> None:
        clusters.save(connection, cluster, self.clusters[cluster].scheduler)

    def track(self, connection: Connection, names: Sequence[Name]) -> dict[Name, int]:
        rows: dict[Name, int] = {}
        for cluster, job_ids in by_cluster(names).items():
            self.register(connection, cluster)
            rows |= {Name(cluster, it): row for it, row in watchlist.track(connection, cluster, job_ids, now()).items()}
        watchlist.set_addresses(connection, {rows[name]: name.address for name in names if name.address})
        return rows

    def operand(self, name: Name) -> str:
        """What the scheduler's commands are given: for a job that may be at another server, its address."""
        from jobwatchd.schedulers.registry import backend_class

        job, kind = self._row(name), backend_class(self.clusters[name.cluster].scheduler)
        if job and job.full_id and (place := kind.place_in(job.full_id)):
            backend = self.backend_with_notes(name.cluster)
            if backend and not backend.is_own_place(place):
                return job.full_id
        return name.address or name.job_id

    def _resolve(self, texts: Iterable[str], schedulers: Mapping[str, str], *, stored_first: bool = True) -> list[Name]:
        """No transaction is open, as a scheduler may be asked for its name."""
        from jobwatchd.client.places import resolve

        places, is_stored = self._places(), (lambda name: bool(self._row(name))) if stored_first else None
        return list(dict.fromkeys(name for text in texts for name in resolve(text, schedulers, places, is_stored)))

    def _places(self) -> "Places":
        from jobwatchd.client.places import Places

        return Places(self.backend_with_notes, lambda name: job.full_id if (job := self._row(name)) else None)

    def backend_with_notes(self, cluster: str) -> "Backend | None":
        if cluster not in self.clusters:
            return None
        backend = self.backend(cluster)
        with self.database.read() as connection:
            backend.site.notes = clusters.load_notes(connection, cluster)
        return backend

    def _row(self, name: Name) -> Job | None:
        with self.database.read() as connection:
            rows = row_ids(connection, [name])
            return queries.by_row_id(connection, [rows[name]], details=False)[rows[name]] if rows else None


def row_ids(connection: Connection, names: Iterable[Name]) -> dict[Name, int]:
    return {
        Name(cluster, job_id): row
        for cluster, job_ids in by_cluster(names).items()
        for job_id, row in queries.newest_row_ids(connection, cluster, job_ids).items()
    }


def by_own_id(connection: Connection, names: Sequence[Name], ended_after: datetime | None = None) -> list[Name]:
    own = own_names(connection, names, ended_after)
    return list(dict.fromkeys(own.get(name, name) for name in names))


def own_names(connection: Connection, names: Iterable[Name], ended_after: datetime | None = None) -> dict[Name, Name]:
    """For each name that is only the alias of a stored job, that job's name."""
    own: dict[Name, Name] = {}
    for cluster, job_ids in by_cluster(names).items():
        found = aliases.find(connection, cluster, job_ids)
        taken = watchlist.current_row_ids(connection, cluster, found)
        for alias, job in found.items():
            if alias not in taken and not (ended_after and job.ended_at and job.ended_at < ended_after):
                own[Name(cluster, alias)] = Name(cluster, job.job_id)
    return own


def load(connection: Connection, names: Sequence[Name]) -> list[Job]:
    rows = row_ids(connection, names)
    if missing := [name for name in names if name not in rows]:
        raise UnknownJobError(f"{missing[0]} is not tracked")
    jobs = queries.by_row_id(connection, rows.values())
    return [jobs[rows[name]] for name in names]
