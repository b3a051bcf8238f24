"""Whether the live queue has to be asked by id about a job that its listing did not show."""

from collections.abc import Container
from datetime import timedelta
from typing import NamedTuple

from jobwatchd.model.moment import Moment
from jobwatchd.model.tracked import Awaiting, Tracked


class Unlisted(NamedTuple):
    """What the absence of a job from one listing proves."""

    source: str
    conclusive: bool  # the listing was provably whole, and asking by id would tell no more
    lists_ended_jobs: bool
    visible_owners: Container[str | None]


def needs_asking(job: Tracked, listing: Unlisted, now: Moment, grace: timedelta) -> bool:
    match job.awaiting:
        case Awaiting.CHANGE | Awaiting.SOURCE:
            # A task that was never listed may not exist yet.
            is_visible = job.owner is not None and job.parent is None and job.owner in listing.visible_owners
            return not (listing.conclusive and (job.source == listing.source or is_visible))
        case Awaiting.OLD_OUTCOME | Awaiting.CORRECTION | Awaiting.NOTHING:
            return False
        case Awaiting.VERIFICATION | Awaiting.TASKS:  # a listing has no row for an array
            return True
        case Awaiting.GRACE:  # before a job is called lost, it is asked for by id
            return not (listing.lists_ended_jobs and job.doubt and now.since(job.doubt.since) < grace)
