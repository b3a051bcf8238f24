"""How an attempt fails, and when the next is due."""

import random
from datetime import datetime, timedelta

_FIRST_DELAY = timedelta(seconds=5)
_LONGEST_DELAY = timedelta(hours=1)


class DeliveryFailed(Exception):
    """Its message is stored and logged, so it holds no secret."""


def next_attempt(attempts: int, first: datetime, now: datetime, retry_for: timedelta) -> datetime | None:
    """None once `retry_for` has passed. The jitter keeps thousands of retries from arriving together."""
    deadline = first + retry_for
    if now >= deadline:
        return None
    delay = min(_FIRST_DELAY * 2 ** min(attempts - 1, 20), _LONGEST_DELAY) * random.uniform(0.5, 1)
    return min(now + delay, deadline)
