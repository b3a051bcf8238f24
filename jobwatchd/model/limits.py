"""How much of a job's own text is kept, so that no job can fill the memory or the database."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from jobwatchd.model.details import PackedDetails
from jobwatchd.model.observation import Observation

MAX_PATH_BYTES = 4096
MAX_TEXT = 4096
MAX_DETAILS = 32 * 1024

_PATHS = ("work_dir", "stdout_path", "stderr_path")
_TEXTS = ("name", "owner", "queue", "account", "message", "raw_state", "raw_exit_status")
_paths_and_texts = attrgetter(*_PATHS, *_TEXTS)
_CUT = "\N{HORIZONTAL ELLIPSIS}"


def within_limits(seen: Observation) -> Observation:
    """Changes `seen`, and packs its details. Text is cut and marked; a cut path would name another file, so it goes."""
    # Every record passes here, and nearly all are short. A character has at most four bytes.
    if len("".join(filter(None, _paths_and_texts(seen)))) > MAX_PATH_BYTES // 4:
        for name in _PATHS:
            if (path := getattr(seen, name)) and not is_storable_path(path):
                setattr(seen, name, None)
        for name in _TEXTS:
            if text := getattr(seen, name):
                setattr(seen, name, _cut(text))
    if seen.details is not None and type(seen.details) is not PackedDetails:
        packed = PackedDetails(seen.details)
        seen.details = packed if len(packed.text) <= MAX_TEXT else PackedDetails(_some_details(seen.details))
    return seen


def is_storable_path(path: str) -> bool:
    return len(path.encode(errors="replace")) <= MAX_PATH_BYTES


def _cut(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + _CUT


def _some_details(details: Mapping[str, Any]) -> dict[str, Any]:
    """The longest entries go first, as the scheduler's own are short."""
    kept = {key: _cut(value) if isinstance(value, str) else value for key, value in details.items()}
    sizes = {key: len(key) + len(str(value)) for key, value in kept.items()}
    excess = sum(sizes.values()) - MAX_DETAILS
    for key in sorted(sizes, key=sizes.__getitem__, reverse=True) if excess > 0 else ():
        del kept[key]
        if (excess := excess - sizes[key]) <= 0:
            break
    return kept
