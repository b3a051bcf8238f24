"""What to submit."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta

from jobwatchd.model.job import JobRef

Dependencies = JobRef | Sequence[JobRef]
PathName = str | os.PathLike[str]

DEPENDENCY_KINDS = ("after", "after_ok", "after_not_ok", "after_any")


@dataclass(frozen=True)
class JobSpec:
    """A job, in terms that mean the same on every scheduler.

    What is left out comes from the script's own #SBATCH or #PBS lines, else from the cluster's defaults.
    """

    script: PathName | None = None
    args: Sequence[PathName] = ()
    _: KW_ONLY
    script_text: str | bytes | None = field(default=None, repr=False)  # in place of `script`
    name: str | None = None
    queue: str | None = None
    account: str | None = None
    qos: str | None = None
    reservation: str | None = None
    time: timedelta | float | str | None = None  # seconds, "90m" or "1:30:00"
    nodes: int | None = None
    tasks: int | None = None
    tasks_per_node: int | None = None
    cpus: int | None = None  # for each task
    gpus: int | None = None  # on each node
    memory: int | str | None = None  # on each node: bytes, or "4G"
    constraint: str | None = None
    exclusive: bool = False
    array: str | None = None  # "1-100:2%10"
    hold: bool = False
    begin: datetime | timedelta | str | None = None
    rerunnable: bool | None = None
    chdir: PathName | None = None
    umask: int | str | None = None  # 0o027 or "027"
    shell: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    copy_env: bool | None = None
    stdin: PathName | None = None
    stdout: PathName | None = None  # %j is the job's number and %a a task's index
    stderr: PathName | None = None
    mail: str | None = None
    after: Dependencies = ()  # have started
    after_ok: Dependencies = ()
    after_not_ok: Dependencies = ()
    after_any: Dependencies = ()
    tags: Sequence[str] = ()
    native: Sequence[str] = ()  # arguments for sbatch or qsub
