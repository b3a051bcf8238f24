"""`import`, from the files to the database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from zoneinfo import ZoneInfo

from jobwatchd.client.session import Session
from jobwatchd.config.values import NAME
from jobwatchd.model.errors import UsageError
from jobwatchd.schedulers.pbs.saved import SavedFiles, Watch
from jobwatchd.store import clusters
from jobwatchd.tracking.importing import Importer

_MAX_LOCATED = 20


@dataclass
class Summary:
    imported: int = 0
    already_known: int = 0
    not_ended: int = 0
    unreadable: int = 0
    unreadable_at: list[str] = field(default_factory=list)  # the first few

    def note_unreadable(self, where: str, why: str) -> None:
        self.unreadable += 1
        if len(self.unreadable_at) < _MAX_LOCATED:
            self.unreadable_at.append(f"{where}: {why}")


def import_files(
    session: Session, paths: Sequence[Path], cluster: str | None, scheduler: str | None, watch: Watch
) -> Summary:
    cluster, scheduler, zone = _target(session, cluster, scheduler)
    summary = Summary()
    history = SavedFiles(scheduler, zone, summary.note_unreadable, watch).read(paths)
    first = list(islice(history, 1))  # a file that is refused leaves the database as it was
    with session.database.write() as connection:
        clusters.save(connection, cluster, scheduler)
    importer = Importer(cluster, session.database)
    with session.database.kept_open():
        importer.run(chain(first, history))
    for name, count in importer.counts.items():
        setattr(summary, name, count)
    return summary


def _target(session: Session, cluster: str | None, scheduler: str | None) -> tuple[str, str, ZoneInfo | None]:
    if cluster and scheduler and cluster not in session.config.clusters:
        with session.database.read() as connection:
            stored = session.known_clusters(connection).get(cluster, scheduler)
        if not NAME.fullmatch(cluster) or stored != scheduler:
            raise UsageError(f"{cluster!r} cannot be the name of a {scheduler} cluster here")
        return cluster, scheduler, None
    site = session.backend(cluster).site
    if site.config.scheduler not in ("torque", "pbspro") or scheduler not in (None, site.config.scheduler):
        raise UsageError(
            f"{site.name} is a {site.config.scheduler} cluster; for the files of another Torque or PBS Pro cluster, "
            "give --cluster NAME and --scheduler"
        )
    return site.name, site.config.scheduler, site.config.timezone
