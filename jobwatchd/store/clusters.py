"""Each cluster's health, and the notes that its sources keep between polls."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select, update

from jobwatchd.store.schema import clusters, notes


@dataclass(frozen=True)
class Health:
    name: str
    scheduler: str
    last_poll_at: datetime | None = None
    last_success_at: datetime | None = None
    last_error: str | None = None
    last_poll_s: float | None = None
    last_poll_commands: int | None = None
    failures: int = 0  # polls in a row that could not ask
    first_poll_at: datetime | None = None  # the first that looked for new jobs
    poll_interval_s: float | None = None


def all_health(connection: Connection) -> dict[str, Health]:
    return {row.name: Health(**row._mapping) for row in connection.execute(select(clusters).order_by(clusters.c.name))}


def health(connection: Connection, name: str) -> Health | None:
    row = connection.execute(select(clusters).where(clusters.c.name == name)).first()
    return Health(**row._mapping) if row else None


def save(connection: Connection, name: str, scheduler: str, **values: object) -> None:
    change = update(clusters).where(clusters.c.name == name).values(scheduler=scheduler, **values)
    if not connection.execute(change).rowcount:
        connection.execute(insert(clusters).values(name=name, scheduler=scheduler, **values))


def load_notes(connection: Connection, cluster: str) -> dict[str, str]:
    return dict(connection.execute(select(notes.c.key, notes.c.value).where(notes.c.cluster == cluster)).all())


def save_notes(connection: Connection, cluster: str, old: Mapping[str, str], new: Mapping[str, str]) -> None:
    for key in old.keys() | new.keys():
        if old.get(key) != new.get(key):
            connection.execute(delete(notes).where(notes.c.cluster == cluster, notes.c.key == key))
            if key in new:
                connection.execute(insert(notes).values(cluster=cluster, key=key, value=new[key]))
