"""The JSON API. Its values are those that the commands print with --json."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.security import HTTPBearer

from jobwatchd.client import browsing, inspecting, overview, reporting
from jobwatchd.client.filters import checked
from jobwatchd.model.errors import UsageError
from jobwatchd.model.job import plain
from jobwatchd.web import schemas
from jobwatchd.web.parameters import LARGEST_NUMBER, ChosenPeriod, CurrentSession, Filters, NamedJob, Order
from jobwatchd.web.rendering import Links

router = APIRouter(
    prefix="/api",
    dependencies=[Depends(HTTPBearer(auto_error=False))],  # only for the description: the guard checks the token
    responses={"default": {"model": schemas.Error, "description": "What went wrong"}},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/jobs", response_model=schemas.JOB_PAGE)
def list_jobs(
    request: Request,
    session: CurrentSession,
    filters: Filters,
    order: Order,
    limit: Annotated[int, Query(ge=1, le=1000, description="The size of a page.")] = 100,
    after: Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="Without `sort`: the last `id` seen.")] = 0,
    offset: Annotated[int, Query(ge=0, description="With `sort`: how many jobs to skip.")] = 0,
) -> dict[str, Any]:
    """Rows as `list --json` has them. `next` is the address of the next page, or null."""
    if after if order else offset:
        raise UsageError("offset needs sort, and after cannot be used with it")
    if order:
        jobs, has_more = browsing.page(session, filters, order, offset, limit, details=True)
    else:
        jobs, has_more = browsing.page_after(session, filters, after, limit)
    next_page = None
    if has_more:
        next_page = Links(request).changed(**{"offset": offset + limit} if order else {"after": jobs[-1].id})
    return {"jobs": [*map(plain, jobs)], "next": next_page}


@router.get("/jobs/{job}", response_model=schemas.ONE_JOB)
def get_job(session: CurrentSession, job: NamedJob) -> dict[str, Any]:
    """A job's row with its transitions, its reruns and, for an array, the number of tasks in each state."""
    found = inspecting.inspect(session, job)
    runs = [{"run": it.number, "id": it.job.id, "job_id": it.job.job_id, "state": it.job.state} for it in found.runs]
    return plain(job) | {"transitions": [*map(plain, found.transitions)], "task_counts": found.counts, "reruns": runs}


@router.get("/jobs/{job}/why", response_model=schemas.WHY)
def explain_job(session: CurrentSession, job: NamedJob) -> dict[str, Any]:
    """Groups as `why --json` has them. Unless `is_whole`, they are of the first 250 tasks without success."""
    groups, is_whole, _ = inspecting.explain(session, job)
    return {"groups": [*map(plain, groups)], "is_whole": is_whole}


@router.get("/jobs/{job}/logs", response_model=schemas.LOGS)
def get_logs(session: CurrentSession, job: NamedJob) -> dict[str, Any]:
    """The last lines of the job's logs, the one for errors first."""
    return {"logs": [it._asdict() for it in inspecting.log_ends(session, job)]}


@router.get("/overview", response_model=schemas.OVERVIEW)
def get_overview(session: CurrentSession, filters: Filters) -> dict[str, Any]:
    """What `top --json` prints."""
    return overview.figures(session, checked(session, replace(filters, tasks=True)))


@router.get("/report", response_model=schemas.REPORT)
def get_report(session: CurrentSession, period: ChosenPeriod) -> dict[str, Any]:
    """What `report --json` prints. The period is by default the last 7 days."""
    return reporting.report(session, period).figures()
