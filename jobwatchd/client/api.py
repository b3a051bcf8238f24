"""`jobwatchd.Client`."""

import builtins
import os
from datetime import timedelta

from jobwatchd.client.names import Name, by_cluster
from jobwatchd.client.session import Session, load
from jobwatchd.model.errors import UsageError
from jobwatchd.model.job import Job
from jobwatchd.model.spec import JobSpec
from jobwatchd.processes import now, user_name
from jobwatchd.store import watchlist


class Client:
    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        self._session = Session(config)

    def track(self, *jobs: str) -> builtins.list[Job]:
        names = self._session.names(jobs)
        with self._session.database.write() as connection:
            for cluster, job_ids in by_cluster(names).items():
                self._session.register(connection, cluster)
                watchlist.track(connection, cluster, job_ids, now())
            return load(connection, names)

    def submit(self, spec: JobSpec, *, cluster: str | None = None) -> Job:
        backend = self._session.backend(cluster)
        self._session.database.prepare()  # a job that cannot be recorded is not started
        began = now()
        name = Name(backend.site.name, backend.submit(spec))
        with self._session.database.write() as connection:
            self._session.register(connection, name.cluster)
            watchlist.track_submitted(connection, *name, began, not_before=began, owner=user_name())
            return load(connection, [name])[0]

    def get(self, job: str) -> Job:
        found = self._session.stored([job])
        if len(found) > 1:
            raise UsageError(f"{job} names several jobs")
        return found[0]

    def wait(self, *jobs: str, timeout: timedelta | None = None) -> builtins.list[Job]:
        from jobwatchd.client.waiting import wait_for

        return wait_for(self._session, self._session.names(jobs, stored_first=True), timeout)
