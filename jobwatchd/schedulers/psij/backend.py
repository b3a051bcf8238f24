"""PSI/J."""

from collections.abc import Sequence

from jobwatchd.schedulers.base import Backend, LiveQueue, Source
from jobwatchd.schedulers.psij.exit_file import ExitFile
from jobwatchd.schedulers.psij.slurm_status import status_source
from jobwatchd.schedulers.psij.status import parse_id
from jobwatchd.schedulers.psij.submitter import PsijSubmitter


class Psij(Backend):
    submitter_class = PsijSubmitter
    parse_id = staticmethod(parse_id)

    def sources(self) -> tuple[LiveQueue, Sequence[Source]]:
        return status_source(self.site), [ExitFile(self.site)]
