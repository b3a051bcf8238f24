"""Asking PBS Pro's qstat about jobs by id, in as few commands as the release allows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from jobwatchd.model.batches import batched
from jobwatchd.model.observation import NotFound
from jobwatchd.runner import Outage
from jobwatchd.schedulers.base import Sighting, new_tuple
from jobwatchd.schedulers.pbs.ids import is_among, short_id, suffix_of
from jobwatchd.schedulers.pbs.pbspro_reply import QstatReply, field, full_id_of, job_id_of
from jobwatchd.schedulers.pbs.pbspro_wrapped import Blocks, only_record
from jobwatchd.schedulers.pbs.servers import Servers
from jobwatchd.schedulers.site import Site

_IDS_WITH_E = 2500
# Without -E each id takes a privileged port for a minute, and the host has 512 for all its users.
_IDS_WITHOUT_E = 40
_CALLS_WITHOUT_E = 2


@dataclass
class Release:
    """What this release's qstat can do; the first usage error corrects it."""

    has_w: bool = True
    has_e: bool = True


class Inquiry:
    def __init__(self, site: Site, release: Release, *, has_history: bool = True) -> None:
        self._site = site
        self._release = release
        self._servers = Servers(site)
        self.has_history = has_history

    def about(self, operands: Sequence[str]) -> Iterator[Sighting | NotFound]:
        """Each job's record, or the server's word that it has none. Raises `Outage`."""
        waiting = {short_id(operand): operand for operand in operands}
        # -E cannot follow a job to another server.
        for batch in batched([operand for operand in operands if operand in waiting], _IDS_WITH_E):
            # In wrapped text, a job could answer for one that -E drops.
            if self._release.has_e and self._release.has_w:
                yield from _noting(self._ask(batch, "-E"), waiting)
        # -E drops the ids that it does not know without a word, as it does other users' jobs.
        here = [operand for operand in waiting.values() if operand in waiting]
        elsewhere = [operand for operand in waiting.values() if operand not in waiting]
        for unconfirmed in (here, elsewhere):
            for batch in list(batched(unconfirmed, _IDS_WITHOUT_E))[:_CALLS_WITHOUT_E]:
                if self._site.budget.spend():
                    yield from self._ask(batch)

    def _ask(self, operands: Sequence[str], *options: str) -> Iterator[Sighting | NotFound]:
        wanted = {short_id(operand): operand for operand in operands}
        arguments = [*options, *(["-x"] if self.has_history else []), *operands]
        reply, blocks = QstatReply(self._site.runner, arguments, wide=self._release.has_w), Blocks()
        is_shared = not reply.wide and len(operands) > 1
        if is_shared:
            blocks.read(((job_id_of(piece), piece) for piece in reply), wanted)
        else:
            yield from self._own(reply if reply.wide else only_record(reply), wanted)
        if self.has_history and reply.lacks_history():
            self.has_history = False  # -x then shows no job at all, not even a running one
            yield from self._ask(operands, *options)
        elif reply.refused_an_option() and options:
            self._release.has_e = False
        elif reply.refused_an_option() and reply.wide:
            self._release.has_w = False
            yield from self._ask(operands)
        elif reply.has_failed() and operands[0] == short_id(operands[0]):
            raise Outage(reply.complaint())
        else:
            if reply.has_failed():
                self._site.warn("the server that has a job cannot be asked", cause=reply.complaint())
            if is_shared:
                yield from self._undisputed(reply, blocks, wanted)
            # With -E, a job that moved to another server is called unknown too.
            yield from () if options else self._unknown(reply, wanted)

    def _own(self, records: Iterable[str], wanted: dict[str, str]) -> Iterator[Sighting]:
        """Takes those that are found out of `wanted`."""
        for record in records:
            full_id = full_id_of(record)
            operand = wanted.get(job_id := short_id(full_id))
            if operand is None:
                continue
            # A name that was cut short is completed in the answer.
            if (
                self._servers.has_own_suffix(full_id) or self._servers.issued(full_id, field(record, "server"))
                if operand == job_id
                else not (suffix := suffix_of(operand)) or is_among(f"{suffix}*", [suffix_of(full_id)])
            ):
                del wanted[job_id]
                yield new_tuple(Sighting, (job_id, None, "", record, None))

    def _undisputed(self, reply: QstatReply, blocks: Blocks, wanted: dict[str, str]) -> Iterator[Sighting | NotFound]:
        """Each id gets a block or a complaint. One that gets more, or whose block may be cut, is asked about alone."""
        refused = {short_id(full_id) for full_id in reply.unknown() + reply.finished()}
        is_unsure = reply.has_failed() or any(job_id in blocks for job_id in refused)
        doubted = {*wanted} if is_unsure else blocks.disputed | blocks.unfinished
        yield from self._own((record for job_id, record in blocks.undisputed() if job_id not in doubted), wanted)
        for job_id in [job_id for job_id in wanted if job_id in doubted and job_id in blocks]:
            operand = wanted.pop(job_id)
            if self._site.budget.spend():
                yield from self._ask([operand])

    def _unknown(self, reply: QstatReply, wanted: dict[str, str]) -> Iterator[NotFound]:
        for full_id in reply.unknown():
            if operand := wanted.pop(short_id(full_id), None):
                if operand == short_id(operand):
                    self._servers.learn(full_id)
                yield NotFound(short_id(full_id))


def _noting(answers: Iterable[Sighting | NotFound], waiting: dict[str, str]) -> Iterator[Sighting | NotFound]:
    for answer in answers:
        waiting.pop(answer.job_id, None)
        yield answer
