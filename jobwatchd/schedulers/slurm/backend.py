"""Slurm."""

from collections.abc import Sequence

from jobwatchd.schedulers.base import Backend, LiveQueue, Source
from jobwatchd.schedulers.slurm.ids import parse_id
from jobwatchd.schedulers.slurm.sacct import Sacct
from jobwatchd.schedulers.slurm.squeue import Squeue
from jobwatchd.schedulers.slurm.submitter import SlurmSubmitter


class Slurm(Backend):
    submitter_class = SlurmSubmitter
    parse_id = staticmethod(parse_id)

    def sources(self) -> tuple[LiveQueue, Sequence[Source]]:
        return Squeue(self.site), [Sacct(self.site)]
