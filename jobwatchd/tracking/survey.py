"""Comparing the live listing with the database, at the least cost for each job that has not changed."""

import marshal
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from jobwatchd.model.batches import batched
from jobwatchd.model.ids import split_task
from jobwatchd.schedulers.base import Listing, Owners, Sighting
from jobwatchd.store import polling
from jobwatchd.store.database import Database

_BATCH = 900


@dataclass(frozen=True)
class Scope:
    """Whose jobs are added unasked."""

    owners: Owners

    def __bool__(self) -> bool:
        return self.owners is None or bool(self.owners)

    def __contains__(self, owner: str | None) -> bool:
        return self.owners is None or owner in self.owners


@dataclass
class Survey:
    gone: list[str] = field(default_factory=list)  # open jobs that the listing did not show
    owners_shown: set[str | None] = field(default_factory=set)
    conclusive: bool = False
    # Nothing is written before the listing has proved whole. Its records are alike, so they pack some 20 to 1.
    _packed: list[bytes] = field(default_factory=list)

    def changed(self) -> Iterator[Sighting]:
        for packed in self._packed:
            yield from map(Sighting._make, marshal.loads(zlib.decompress(packed)))

    def keep(self, sightings: list[Sighting]) -> None:
        if sightings:
            self._packed.append(zlib.compress(marshal.dumps(list(map(tuple, sightings))), 1))


def survey(listing: Listing, stamps: dict[str, str | None], database: Database, cluster: str, scope: Scope) -> Survey:
    """Empties `stamps` of the jobs that the listing shows."""
    found = Survey()

    def unmatched() -> Iterator[Sighting]:
        for sighting in listing:
            found.owners_shown.add(sighting.owner)
            if stamps.pop(sighting.job_id, None) != sighting.stamp:
                yield sighting

    for batch in batched(unmatched(), _BATCH):
        arrays = {sighting.job_id: split_task(sighting.job_id)[0] for sighting in batch}
        with database.read() as connection:
            known = polling.stamps(connection, cluster, {*arrays, *filter(None, arrays.values())})
        found.keep(
            [
                sighting
                for sighting in batch
                if known.get(sighting.job_id) != sighting.stamp
                and (sighting.job_id in known or arrays[sighting.job_id] in known or sighting.owner in scope)
            ]
        )
    found.gone, found.conclusive = list(stamps), listing.conclusive
    return found
