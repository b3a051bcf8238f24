"""What a request names: its session, a job, and the filters and order of `list`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Query, Request

from jobwatchd.client import browsing, reporting
from jobwatchd.client.freshening import freshen
from jobwatchd.client.session import Session
from jobwatchd.model.choices import one_of
from jobwatchd.model.errors import UsageError
from jobwatchd.model.failures import parse_failure
from jobwatchd.model.job import Job
from jobwatchd.model.selection import USUAL_REPORT, Selection, SortKey, parse_sort_key
from jobwatchd.model.states import State
from jobwatchd.model.units import parse_duration, parse_moment
from jobwatchd.model.usage import Period
from jobwatchd.processes import now

T = TypeVar("T")

LARGEST_NUMBER = 2**62
_MOST_VALUES = 100
_USUAL_PERIOD = parse_duration(USUAL_REPORT)

Words = Annotated[tuple[str, ...], Query(max_length=_MOST_VALUES, description="Repeat it, or separate with commas.")]
Texts = Annotated[tuple[str, ...], Query(max_length=_MOST_VALUES, description="Repeat it to match any of several.")]
When = Annotated[str, Query(max_length=100, description="An age such as 7d, or a date or time in the server's zone.")]


def _session(request: Request) -> Session:
    """Every route gets its session here, once for each request."""
    session: Session = request.app.state.session
    freshen(session)
    return session


CurrentSession = Annotated[Session, Depends(_session)]


def _job(
    session: CurrentSession,
    job: Annotated[str, Path(description="ID or CLUSTER:ID, as the list of jobs has it.")],
    row: Annotated[
        int | None, Query(ge=1, le=LARGEST_NUMBER, description="Its `id`, if a newer job has its id.")
    ] = None,
) -> Job:
    return browsing.find(session, job, row)


NamedJob = Annotated[Job, Depends(_job)]


def _parsed(name: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(f"{name}: {error}") from None


def _each_word(name: str, parse: Callable[[str], T], values: Iterable[str]) -> list[T]:
    return list(dict.fromkeys(_parsed(name, parse, word) for value in values for word in value.split(",") if word))


def _moment(name: str, text: str) -> datetime | None:
    return _parsed(name, lambda it: parse_moment(it, now()), text) if text else None


async def _selection(
    state: Words = (),
    cause: Words = (),
    cluster: Texts = (),
    owner: Texts = (),
    tag: Texts = (),
    name: Texts = (),
    host: Texts = (),
    work_dir: Texts = (),
    since: When = "",
    until: When = "",
    tasks: Annotated[bool, Query(description="Also each task of an array.")] = False,
) -> Selection:
    """A form sends its empty fields too."""
    texts = {"clusters": cluster, "owners": owner, "tags": tag, "names": name, "hosts": host, "work_dirs": work_dir}
    filled: dict[str, Any] = {key: [*filter(None, values)] for key, values in texts.items()}
    states, causes = _each_word("state", partial(one_of, State), state), _each_word("cause", parse_failure, cause)
    period = _moment("since", since), _moment("until", until)
    return Selection(states=states, causes=causes, tasks=tasks, since=period[0], until=period[1], **filled)


Filters = Annotated[Selection, Depends(_selection)]


async def _order(sort: Words = ()) -> list[SortKey]:
    return _each_word("sort", parse_sort_key, sort)


Order = Annotated[list[SortKey], Depends(_order)]


def _period(session: CurrentSession, filters: Filters) -> Period:
    selection = replace(filters, tasks=True, since=None, until=None)
    return reporting.period_of(session, selection, filters.since or now() - _USUAL_PERIOD, filters.until or now())


ChosenPeriod = Annotated[Period, Depends(_period)]
