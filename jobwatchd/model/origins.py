"""How a job came into the database, and what is kept of one that was taken out."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple


class Origin(StrEnum):
    EXPLICIT = "explicit"  # tracked or submitted by name
    DISCOVERED = "discovered"  # also the tasks of an array
    IMPORTED = "imported"


class Forgotten(NamedTuple):
    at: datetime
    was_over: bool
