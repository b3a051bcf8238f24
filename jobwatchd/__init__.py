"""Records how each batch job ended. The Python API is exactly the names in `__all__`."""

from typing import TYPE_CHECKING

from jobwatchd.model.errors import (
    ConfigError,
    DatabaseError,
    JobwatchdError,
    SchedulerError,
    SubmitUncertainError,
    UnknownJobError,
    UsageError,
    WaitTimeoutError,
)
from jobwatchd.model.job import Job, Transition
from jobwatchd.model.spec import JobSpec
from jobwatchd.model.states import Reason, State

__all__ = [
    "Client",
    "ConfigError",
    "DatabaseError",
    "Job",
    "JobSpec",
    "JobwatchdError",
    "Reason",
    "SchedulerError",
    "State",
    "SubmitUncertainError",
    "Transition",
    "UnknownJobError",
    "UsageError",
    "WaitTimeoutError",
]

if TYPE_CHECKING:
    from jobwatchd.client.api import Client
else:

    def __getattr__(name: str) -> object:
        """The client loads SQLAlchemy and pydantic, which `jobwatchd --help` should not wait for."""
        if name != "Client":
            raise AttributeError(f"module 'jobwatchd' has no attribute {name!r}")
        from jobwatchd.client.api import Client

        return Client
