"""The outbox worker. It has threads of its own, so no hook can delay a poll or another hook."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta

from jobwatchd.config import HookConfig
from jobwatchd.hooks.command import run_command
from jobwatchd.hooks.failure import DeliveryFailed, next_attempt
from jobwatchd.log import log
from jobwatchd.model.errors import DatabaseError, Stopping
from jobwatchd.processes import now
from jobwatchd.store import outbox
from jobwatchd.store.database import Database

_AT_ONCE_PER_HOOK = 4
_CLAIM_MARGIN = timedelta(seconds=60)
# Other processes add to the outbox too, and retries fall due.
_LOOK_EVERY_S = 1.0


class Worker:
    def __init__(self, database: Database, hooks: Mapping[str, HookConfig], stop: threading.Event) -> None:
        self._database = database
        self._hooks = hooks
        self._stop = stop
        self._wake = threading.Event()
        self._in_flight: dict[int, str] = {}  # the hook of each delivery

    def wake(self) -> None:
        self._wake.set()

    def run(self) -> None:
        """Until the stop is set and the attempts under way have been cut short."""
        with suppress(Stopping):
            while not self._stop.is_set():
                self._wake.clear()
                try:
                    self._start_due(now())
                except DatabaseError as error:
                    log.error("the outbox cannot be read", cause=str(error))
                    self._stop.wait(5)
                self._wake.wait(_LOOK_EVERY_S)
        self._wait_for_attempts()

    def drain(self) -> None:
        """Makes one attempt at everything that is due now."""
        due_at = now()
        try:
            while True:
                self._wake.clear()
                was_busy = bool(self._in_flight)
                if not self._start_due(due_at) and not was_busy:
                    return
                self._wake.wait(_LOOK_EVERY_S)
        finally:
            self._wait_for_attempts()

    def _wait_for_attempts(self) -> None:
        while self._in_flight:
            self._wake.wait(0.05)
            self._wake.clear()

    def _start_due(self, due_at: datetime) -> int:
        busy = list(self._in_flight.copy().values())
        free = {name: _AT_ONCE_PER_HOOK - busy.count(name) for name in self._hooks}
        with self._database.read() as connection:
            names = [name for name, slots in free.items() if slots > 0 and outbox.due(connection, name, due_at, 1)]
        if not names or self._stop.is_set():
            return 0
        with self._database.write() as connection:
            claims = [
                (name, claim)
                for name in names
                for claim in outbox.claim(
                    connection, name, due_at, free[name], self._hooks[name].timeout + _CLAIM_MARGIN
                )
                if claim.id not in self._in_flight
            ]
        for name, claim in claims:
            self._in_flight[claim.id] = name
            threading.Thread(target=self._deliver, args=(name, claim), name=f"hook {name}", daemon=True).start()
        return len(claims)

    def _deliver(self, name: str, claim: outbox.Claim) -> None:
        hook = self._hooks[name]
        try:
            error = self._attempt(hook, claim)
            retry_at = (
                next_attempt(claim.attempts + 1, claim.first_attempt_at, now(), hook.retry_for) if error else None
            )
            self._settle(claim, error, retry_at)
            if error:
                outcome = "will be tried again" if retry_at else "is given up"
                log.warning(f"a hook failed and {outcome}", hook=name, event_id=claim.event["id"], cause=error[:300])
            else:
                log.info("hook delivered", hook=name, event_id=claim.event["id"])
        except Stopping:
            pass  # the claim ends with this process, and the attempt does not count
        finally:
            del self._in_flight[claim.id]
            self._wake.set()

    def _attempt(self, hook: HookConfig, claim: outbox.Claim) -> str | None:
        try:
            run_command(hook.command, claim.event, hook.timeout.total_seconds(), self._stop)
        except DeliveryFailed as failure:
            return str(failure)
        except Exception as error:
            return f"internal error: {type(error).__name__}"
        return None

    def _settle(self, claim: outbox.Claim, error: str | None, retry_at: datetime | None) -> None:
        """Giving up here would send a delivered event again."""
        while True:
            try:
                with self._database.write() as connection:
                    outbox.settle(connection, claim, error, retry_at)
                return
            except DatabaseError as problem:
                log.error("a delivery cannot be recorded yet", cause=str(problem))
                if self._stop.wait(2):
                    raise Stopping from None
