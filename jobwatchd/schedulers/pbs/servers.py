"""Which names mean the cluster's own server. Every server counts its jobs from 0, so a number alone names no job."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from jobwatchd.config import ClusterConfig
from jobwatchd.model.tracked import Tracked
from jobwatchd.runner import Command, Outage
from jobwatchd.schedulers.pbs import ids
from jobwatchd.schedulers.pbs.spec import REDIRECTIONS, SERVER_NAME, PbsSettings
from jobwatchd.schedulers.site import Site

_OWN, _OTHERS = "own server", "other servers"
_FOLLOWED, _FOLLOWED_BEFORE = "followed elsewhere", "followed elsewhere before"
_MOST_NAMES = 32
# `track` must not hang on a frozen server.
_PATIENCE_S = 5
_TORQUE_HOMES = ("/var/spool/torque", "/var/lib/torque", "/etc/torque", "/var/spool/pbs")
_CONFIGURED = re.compile(r"^PBS_(?:SERVER|DEFAULT|SERVER_HOST_NAME|PRIMARY|SECONDARY)=(\S+)", re.MULTILINE)
_DECLARED = re.compile(rf"^(?:Server:| +(?:server_host|server_name|job_suffix_alias) =) ({ids.SERVER})$", re.MULTILINE)
_NO_SUCH_HOST = re.compile(r"unknown host|can ?not resolve|could not be resolved", re.IGNORECASE)
_COMPLETED = re.compile(r"^(?:Job Id: |qstat: (?:Unknown Job Id (?:Error )?)?)(\d\S*)", re.MULTILINE)


class Servers:
    """What is learned lives in the site's notes, so that later polls and the user's commands need not ask again."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def is_own_place(self, place: str) -> bool | None:
        """For an id that a user gave. Asks the server only about a name that is new."""
        verdicts = {self._is_own_name(name) for name in place.split("@") if name}
        return False if False in verdicts else None if None in verdicts else True

    def issued(self, full_id: str, holder: str | None = None) -> bool:
        """Whether a record from this server or its logs is of one of its own jobs, and not of one that moved in.

        `holder` is the record's `server` attribute. Raises `Outage`.
        """
        if self.has_own_suffix(full_id):
            return True
        suffix = ids.suffix_of(full_id)
        if not suffix or suffix in self._noted(_OWN):
            return True
        if holder and ids.is_among(suffix, [holder]):
            self._note(_OWN, [suffix, holder])
        elif not self._is_own_suffix(full_id) and not self._noted(_OWN):
            self.learn(full_id)  # the server names itself nowhere else
        return suffix in self._noted(_OWN)

    def learn(self, full_id: str) -> None:
        """From qstat's answer to a bare id, be it a record or a refusal: it has completed the id."""
        self._note(_OWN, [ids.suffix_of(full_id)])

    def operand(self, job_id: str, full_id: str | None) -> str:
        """What commands are given: the bare id, unless the job is, or may be, at another server. Raises `Outage`."""
        if full_id is None or (ids.suffix_of(full_id) and not self._is_own_suffix(full_id)):
            return full_id or job_id
        at = full_id.partition("@")[2]
        return job_id if not at or self._is_known(at) else full_id

    def operand_for(self, job: Tracked) -> str:
        """Like `operand`, for a poll. A task that has yet to be seen is where its array is."""
        if job.full_id and self.has_own_suffix(job.full_id):
            return job.job_id
        head_id, full_id = ids.array_or_job(job.job_id), job.full_id
        if full_id is None and job.parent:
            followed = (it for key in (_FOLLOWED, _FOLLOWED_BEFORE) for it in self._noted(key))
            full_id = next((job.job_id + it[len(head_id) :] for it in followed if ids.short_id(it) == head_id), None)
        operand = self.operand(job.job_id, full_id)
        if operand != job.job_id:
            self._write(_FOLLOWED, sorted({*self._noted(_FOLLOWED), head_id + operand[len(job.job_id) :]}))
        return operand

    def logged_for(self, job: Tracked, full_id: str) -> bool:
        """Whether what this server logged under `full_id` is about this job. Raises `Outage`."""
        if ids.short_id(full_id) != job.job_id:
            return False
        address = self.operand_for(job)
        if address == job.job_id:
            return self.issued(full_id)
        return "@" not in address and ids.is_among(ids.suffix_of(full_id), [ids.suffix_of(address)])

    def begin_listing(self) -> Collection[str]:
        """The jobs and arrays that the last poll followed at other servers. Ours of those numbers are not them."""
        self._write(_FOLLOWED_BEFORE, self._noted(_FOLLOWED))
        self._write(_FOLLOWED, [])
        return set(map(ids.short_id, self._noted(_FOLLOWED_BEFORE)))

    def has_own_suffix(self, full_id: str) -> bool:
        """The usual id, told at little cost, as this is asked several times for each job."""
        return full_id.partition(".")[2] in self._noted(_OWN)

    def _is_own_name(self, name: str) -> bool | None:
        with suppress(Outage):
            if not self._is_known(name) and name.lower() not in self._noted(_OTHERS):
                self._note(_OWN, self._declared(timeout_s=_PATIENCE_S)[0])
        if self._is_known(name):
            return True
        own = self._noted(_OWN)
        if not ids.is_near(name, own):
            return False if own else None
        # `head1` is either `head10` cut short, or a server of its own.
        with suppress(Outage):
            declared, complaint = self._declared(name, timeout_s=_PATIENCE_S)
            if declared or _NO_SUCH_HOST.search(complaint):
                return not declared or (":" not in name and ids.is_among(declared[0], own))
        return None

    def _is_own_suffix(self, full_id: str) -> bool:
        suffix = ids.suffix_of(full_id)
        if suffix in self._noted(_OWN):
            return True
        if not self._is_known(suffix) and suffix not in self._noted(_OTHERS) and self._site.budget.spend():
            # A site can give its ids any suffix, so the name of the server does not settle it.
            self._note(_OWN, self._declared()[0])
            if not self._is_known(suffix):
                self._learn_completion(ids.short_id(full_id))
            if not self._is_known(suffix) and self._noted(_OWN):
                self._note(_OTHERS, [suffix])
        if is_own := self._is_known(suffix):
            self._note(_OWN, [suffix])
        return is_own

    def _is_known(self, name: str) -> bool:
        own = self._noted(_OWN)
        if ids.is_among(name, own):
            return True
        config = self._site.config
        if chosen := chosen_server(config):
            return ids.is_among(name, [chosen])
        configured = [] if config.ssh else _configured_names(config.scheduler)
        # The commands on `path` may be those of another installation than the one that this host is set up for.
        applies = any(ids.is_among(it, own) for it in configured) if own else not config.path
        return applies and ids.is_among(name, configured)

    def _declared(self, *server: str, timeout_s: float | None = None) -> tuple[list[str], str]:
        """The names that a server gives itself, and qstat's complaints."""
        text, complaints = self._start_of(["-B", "-f", *server], timeout_s)
        return _DECLARED.findall(text), complaints

    def _learn_completion(self, job_id: str) -> None:
        # Only the first line is sure to be qstat's own.
        for match in map(_COMPLETED.search, self._start_of(["-f", job_id])):
            if match and ids.short_id(match[1]) == job_id:
                self.learn(match[1])

    def _start_of(self, arguments: list[str], timeout_s: float | None = None) -> tuple[str, str]:
        reply, chunks = self._site.runner.stream(Command(["qstat", *arguments], unset=REDIRECTIONS), timeout_s)
        text = ""
        for chunk in chunks:
            text += chunk[: 65536 - len(text)]
        return text, reply.stderr

    def _noted(self, key: str) -> list[str]:
        return self._site.notes.get(key, "").split()

    def _note(self, key: str, names: Iterable[str]) -> None:
        valid = (name.lower() for name in names if re.fullmatch(ids.SERVER, name))
        self._write(key, list(dict.fromkeys([*self._noted(key), *valid]))[-_MOST_NAMES:])
        if key == _OWN:
            self._write(_OTHERS, [name for name in self._noted(_OTHERS) if not ids.is_among(name, self._noted(_OWN))])

    def _write(self, key: str, words: Sequence[str]) -> None:
        if words:
            self._site.notes[key] = " ".join(words)
        else:
            self._site.notes.pop(key, None)


def server_in_environment() -> str | None:
    names = (os.environ.get(variable, "").partition(",")[0].strip() for variable in REDIRECTIONS)
    return next(filter(SERVER_NAME.fullmatch, names), None)


def chosen_server(config: ClusterConfig) -> str | None:
    """Where no file names a server, the environment is all that the commands have."""
    chosen = config.pbs_server if isinstance(config, PbsSettings) else None
    if chosen or config.ssh or config.path:
        return chosen
    named = server_in_environment()
    return None if named and _configured_names(config.scheduler) else named


def _configured_names(scheduler: str) -> list[str]:
    """The server and its failover partner, as this host's own files name them."""
    if scheduler != "torque":
        return _CONFIGURED.findall(_text_of(Path(pbs_conf())))
    texts = (_text_of(Path(home, "server_name")) for home in _TORQUE_HOMES)
    return next(filter(None, texts), "").replace(",", " ").split()


def pbs_conf() -> str:
    return os.environ.get("PBS_CONF_FILE") or "/etc/pbs.conf"


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
