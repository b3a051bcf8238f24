"""A configuration with its database and clusters: what every command starts from."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from jobwatchd.client.names import Name, by_cluster, require_cluster, resolve
from jobwatchd.config import ClusterConfig, load_config
from jobwatchd.model.errors import UnknownJobError, UsageError
from jobwatchd.model.job import Job
from jobwatchd.store import Connection, clusters, queries
from jobwatchd.store.database import Database

if TYPE_CHECKING:
    from jobwatchd.schedulers.base import Backend


class Session:
    """The schedulers' code is imported on first use: `list` and `show` need none of it."""

    def __init__(self, config: str | os.PathLike[str] | None) -> None:
        self.config = load_config(config)
        self.database = Database(self.config)

    @cached_property
    def clusters(self) -> dict[str, ClusterConfig]:
        from jobwatchd.schedulers.detect import detect

        return self.config.clusters or detect()

    def backend(self, cluster: str | None) -> "Backend":
        from jobwatchd.schedulers.registry import open_backend

        if cluster is None and len(self.clusters) > 1:
            raise UsageError(f"there are several clusters; choose one of {', '.join(self.clusters)}")
        name = require_cluster(cluster or next(iter(self.clusters)), self.clusters)
        return open_backend(name, self.clusters[name], self.config.spool)

    def known_clusters(self, connection: Connection) -> dict[str, str]:
        """The scheduler of each cluster that is configured or in the database. Nothing is detected just to read."""
        stored = {name: health.scheduler for name, health in clusters.all_health(connection).items()}
        return stored | {name: cluster.scheduler for name, cluster in self.config.clusters.items()}

    def names(self, texts: Iterable[str], *, stored_first: bool = False, within: str | None = None) -> list[Name]:
        """For jobs that the database need not have."""
        schedulers = {name: cluster.scheduler for name, cluster in self.clusters.items() if within in (None, name)}
        with self.database.read() as connection:
            is_stored = (lambda name: bool(row_ids(connection, [name]))) if stored_first else None
            return list(dict.fromkeys(name for text in texts for name in resolve(text, schedulers, is_stored)))

    def stored(self, texts: Sequence[str]) -> list[Job]:
        with self.database.read() as connection:
            schedulers = self.known_clusters(connection)
            if texts and not schedulers:
                raise UnknownJobError(f"{texts[0][:80]} is not tracked: the database is empty")
            names = [
                name
                for text in texts
                for name in resolve(text, schedulers, lambda name: bool(row_ids(connection, [name])))
            ]
            return load(connection, list(dict.fromkeys(names)))

    def register(self, connection: Connection, cluster: str) -> None:
        clusters.save(connection, cluster, self.clusters[cluster].scheduler)


def row_ids(connection: Connection, names: Iterable[Name]) -> dict[Name, int]:
    return {
        Name(cluster, job_id): row
        for cluster, job_ids in by_cluster(names).items()
        for job_id, row in queries.newest_row_ids(connection, cluster, job_ids).items()
    }


def load(connection: Connection, names: Sequence[Name]) -> list[Job]:
    rows = row_ids(connection, names)
    if missing := [name for name in names if name not in rows]:
        raise UnknownJobError(f"{missing[0]} is not tracked")
    jobs = queries.by_row_id(connection, rows.values())
    return [jobs[rows[name]] for name in names]
