"""The pages."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from jobwatchd.client import browsing, hints, inspecting, records, reporting
from jobwatchd.client.attention import attention
from jobwatchd.client.session import Session
from jobwatchd.model.errors import UsageError
from jobwatchd.model.failures import FAILURE_KINDS
from jobwatchd.model.states import State
from jobwatchd.model.words import retry_in_words
from jobwatchd.processes import now
from jobwatchd.report.page import values as report_values
from jobwatchd.web.parameters import LARGEST_NUMBER, ChosenPeriod, CurrentSession, Filters, NamedJob, Order
from jobwatchd.web.rendering import Links, render

router = APIRouter(include_in_schema=False)

Index = Annotated[int, Query(ge=0, le=LARGEST_NUMBER)]

_LISTED = 20
_PAGE_SIZE = 50
_MOST_FAILURE_GROUPS = 100
_CHOICES = {"state": list(State), "cause": list(FAILURE_KINDS)}


def _page(request: Request, session: Session, template: str, **values: Any) -> Response:
    stale = hints.stale_warnings(session)
    return render(request, template, **{"stale": stale, "at": now(), "choices": _CHOICES} | values)


@router.get("/")
def now_page(request: Request, session: CurrentSession) -> Response:
    return _page(request, session, "now.html", limit=_LISTED, **attention(session, _LISTED)._asdict())


@router.get("/jobs")
def jobs_page(
    request: Request, session: CurrentSession, filters: Filters, order: Order, page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    jobs, has_more = browsing.page(session, filters, order, (page - 1) * _PAGE_SIZE, _PAGE_SIZE, details=False)
    counts = records.task_counts(session, jobs)
    asked = {"page": page, "order": order, "has_tasks": filters.tasks}
    return _page(request, session, "jobs.html", jobs=jobs, has_more=has_more, counts=counts, **asked)


@router.get("/find")
def find(request: Request, session: CurrentSession, job: str = "") -> Response:
    return RedirectResponse(Links(request).job(browsing.find(session, job)), 303)


@router.get("/jobs/{job}")
def job_page(
    request: Request, session: CurrentSession, job: NamedJob, first: Index = 0, last: Index = LARGEST_NUMBER
) -> Response:
    if first > last:
        raise UsageError("first must not be above last")
    found = inspecting.inspect(session, job)
    values = found._asdict() | inspecting.explain(session, job)._asdict()
    values["retry"] = found.retry and retry_in_words(found.retry)
    if not found.counts:
        return _page(request, session, "job.html", logs=inspecting.log_ends(session, job), **values)
    task_map = inspecting.task_map(session, job, first, last)
    return _page(
        request, session, "array.html", most_explained=inspecting.MOST_EXPLAINED, **task_map._asdict(), **values
    )


@router.get("/report")
def report_page(request: Request, session: CurrentSession, period: ChosenPeriod) -> Response:
    content = reporting.content(session, period, _MOST_FAILURE_GROUPS)
    return _page(request, session, "period.html", **report_values(content, Links(request).job))
