"""The formats of the database, and what holds for all of them."""

from datetime import datetime

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008")  # oldest first
WITH_ALIASES, WITH_EVENTS, WITH_CAUSES, WITH_RUNS = REVISIONS[1:5]  # the first that has each
WITH_LOOKUPS, WITH_SORTING = REVISIONS[6:8]
VERSION_TABLE = "jobwatchd_version"
# SQLite before 3.32 binds at most 999 values.
MAX_BOUND = 900
NO_CLUSTER = ""  # under which the vouchers are kept among the clusters' notes


def time_from(text: str) -> datetime:
    """As SQLite has it."""
    return datetime.fromisoformat(text + "Z")
