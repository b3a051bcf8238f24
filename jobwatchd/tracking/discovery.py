"""Finding the jobs that came and went between two polls, in the sources that keep a history."""

import time
from collections.abc import Callable, Container, Sequence
from datetime import datetime, timedelta

from jobwatchd.model.batches import batched
from jobwatchd.processes import now
from jobwatchd.schedulers.base import Backend, Ending, History
from jobwatchd.schedulers.runner import Outage, Unavailable
from jobwatchd.tracking.survey import Scope

# Accounting can be told of an end late, so each look at a history starts this long before the last.
_OVERLAP = timedelta(hours=1)
# A slow history, such as a large file that qacct reads whole, is asked less often than each poll.
_SLOW_S, _REST_FACTOR = 5, 10

Admit = Callable[[Sequence[Ending], datetime], None]


class Discovery:
    """Lasts from poll to poll, so that the overlap costs no look in the database."""

    def __init__(self, backend: Backend) -> None:
        self._site = backend.site
        self._sources = [source for source in (backend.live, *backend.fallbacks) if isinstance(source, History)]
        self._handled: dict[str, set[int]] = {}
        self._rests_until: dict[str, float] = {}

    def run(self, scope: Scope, watched: Container[str], admit: Admit) -> dict[str, str]:
        """Returns why any source could not be asked."""
        problems = {}
        for source in self._sources:
            if (started := time.monotonic()) < self._rests_until.get(source.name, 0):
                continue
            began, key = now(), f"discovered {source.name} {sorted(scope.owners or '*')}"
            last = self._site.notes.get(key)
            since = min(datetime.fromisoformat(last), began) - _OVERLAP if last else began - self._site.config.lookback
            before, named = self._handled.get(key, set()), set[int]()
            try:
                for endings in batched(source.endings(scope.owners, since), 2000):
                    named.update(map(hash, endings))
                    if new := [it for it in endings if it.job_id not in watched and hash(it) not in before]:
                        admit(new, since)
            except Unavailable as error:
                self._site.warn("a fallback is skipped", source=source.name, cause=str(error))
            except Outage as error:
                problems[source.name] = str(error)
            else:
                self._site.notes[key], self._handled[key] = began.isoformat(), named
                if last and (taken := time.monotonic() - started) > _SLOW_S:
                    self._rests_until[source.name] = time.monotonic() + _REST_FACTOR * taken
        return problems
