"""Who may read an SQLite database. Only its owner writes."""

import grp
import os
import stat
from contextlib import suppress
from pathlib import Path

from jobwatchd.model.errors import DatabaseError

_PRIVATE, _GROUP_READS, _GROUP_ENTERS = 0o600, 0o640, 0o750


def is_shared(path: Path) -> bool:
    return bool(path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH))


def apply(path: Path, read_group: str | None) -> None:
    """Without a group, this takes back what one was given and leaves any other mode alone."""
    database = path.stat()
    if os.geteuid() not in (0, database.st_uid):
        return
    if os.geteuid() != database.st_uid:
        # A lock file of root's would shut the service account out.
        with suppress(FileNotFoundError):
            os.lchown(f"{path}.lock", database.st_uid, -1)
        if read_group is None:
            return
    files = [Path(f"{path}{suffix}") for suffix in ("-wal", "-shm", "")]
    if read_group is None:
        if stat.S_IMODE(database.st_mode) == _GROUP_READS:
            for file in files:
                _set(file, -1, _PRIVATE)
        return
    try:
        group = int(read_group) if read_group.isdecimal() else grp.getgrnam(read_group).gr_gid
        for file in files:
            _set(file, group, _GROUP_READS)
    except (KeyError, ValueError, OverflowError):
        raise DatabaseError(f"read_group: there is no group {read_group!r}") from None
    except PermissionError:
        raise DatabaseError(f"read_group: this account must be a member of {read_group!r}") from None
    # A folder with other things in it, such as a home folder, is not ours to open up.
    folder = path.parent
    if folder.stat().st_uid == database.st_uid and all(it.name.startswith(path.name) for it in folder.iterdir()):
        # Never writable: a reader would make the WAL's files its own, and the daemon could no longer write.
        _set(folder, group, _GROUP_ENTERS)


def _set(path: Path, group: int, mode: int) -> None:
    with suppress(FileNotFoundError):
        found = path.lstat()
        if group not in (-1, found.st_gid):
            os.lchown(path, -1, group)
        if stat.S_IMODE(found.st_mode) != mode and not stat.S_ISLNK(found.st_mode):
            path.chmod(mode)
