"""Torque's spelling of a job."""

import math
from collections.abc import Iterator
from typing import ClassVar

from jobwatchd.model.errors import UsageError
from jobwatchd.model.ids import format_indices
from jobwatchd.schedulers.pbs.submitter import PbsSubmitter, amend, features, layout, plain_word, requested
from jobwatchd.schedulers.submission.request import Request
from jobwatchd.schedulers.text import integer

_ARRAY_DEPENDENCIES = {
    "after": "afterstartarray",
    "after_ok": "afterokarray",
    "after_not_ok": "afternotokarray",
    "after_any": "afteranyarray",
}


class TorqueSubmitter(PbsSubmitter):
    spellings: ClassVar = {**PbsSubmitter.spellings, "array": "-t"}
    index_variable = "PBS_ARRAYID"
    statuses_of_ended_jobs = (153, 170)  # unknown, and completed

    def dialect_options(self, request: Request) -> Iterator[str]:
        spec = request.spec
        for resource in self._resources(request):
            yield from ("-l", resource)
        if request.indices:
            yield from ("-t", format_indices(request.indices) + request.array_limit)  # Torque has no steps
        if spec.exclusive:
            yield "-n"
        if spec.copy_env:
            yield "-V"

    def dependency(self, kind: str, job_id: str) -> str:
        return _ARRAY_DEPENDENCIES[kind] if job_id.endswith("[]") else super().dependency(kind, job_id)

    def _resources(self, request: Request) -> Iterator[str]:
        spec = request.spec
        nodes, per_node = layout(request)
        settings: dict[str, str | None] = {}
        if per_node or spec.cpus:
            settings["ppn"] = str((per_node or 1) * (spec.cpus or 1))
        if spec.gpus:
            settings["gpus"] = str(spec.gpus)
        settings |= {
            plain_word("constraint", term): None for term in features(request, self.site.config.submit.constraint)
        }
        chunks = requested(request, "nodes")
        if spec.tasks and not nodes:
            if settings or request.memory or chunks:
                raise UsageError("--tasks: on Torque, give --nodes or --tasks-per-node too")
            yield f"procs={spec.tasks}"
        elif nodes or settings:
            chunks = amend(chunks or "1", nodes, settings)
            yield f"nodes={chunks}"
        if request.memory:
            # Torque's mem is for the whole job.
            count = sum(integer(chunk.partition(":")[0]) or 1 for chunk in (chunks or "1").split("+"))
            yield f"mem={math.ceil(request.memory / 2**20) * count}mb"
        # Torque passes these two on to Moab or Maui.
        if spec.qos:
            yield f"qos={plain_word('qos', spec.qos)}"
        if spec.reservation:
            yield f"advres={plain_word('reservation', spec.reservation)}"
