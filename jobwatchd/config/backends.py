"""How a back end describes itself, and how it is found."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, distributions, entry_points
from itertools import islice
from typing import Any

from pydantic import ValidationError
from pydantic_core import InitErrorDetails

from jobwatchd.config.cluster import ClusterConfig
from jobwatchd.model.errors import ConfigError
from jobwatchd.model.spelling import Spelling

GROUP = "jobwatchd.backends"
NO_SCHEDULER = "local"  # what detection falls back to


@dataclass(frozen=True, kw_only=True)
class BackendSpec:
    """What an entry point of the group `jobwatchd.backends` names. Its name is the value of `scheduler`.

    Every command that reads the configuration loads it, so it names its code as "module:name" and imports none of it.
    """

    name: str
    backend: str  # a `Backend`: its sources, its forms of id, its control verbs and its advice for `doctor`
    sources: tuple[str, ...]  # the live queue first
    settings: type[ClusterConfig] = ClusterConfig
    detect: str | None = None  # a function from a `Probe` to the sections of the clusters that it finds
    detect_order: int = 50  # the lowest is asked first
    saved_reader: str | None = None  # a `SavedReader`, for `import`
    variables: tuple[str, ...] = ()  # its commands need these, so a service's unit keeps them
    place_variables: tuple[str, ...] = ()  # these can make a bare id mean another cluster's job
    announcements: tuple[str, ...] = ()  # regexes for what its submit command prints, as in docs/backends.md
    spelling: Spelling = field(default_factory=Spelling)  # of the options that advice names


def backend_names() -> list[str]:
    return sorted(_entry_points())


@cache
def backend_spec(name: str) -> BackendSpec:
    if not (point := _entry_point(name)):
        raise ConfigError(f"no back end for the scheduler {name[:64]!r} is installed")
    try:
        spec = point.load()
    except Exception as error:  # it is somebody else's code
        raise ConfigError(f"the back end {name} cannot be loaded: {type(error).__name__}: {error}") from None
    if not isinstance(spec, BackendSpec) or spec.name != name:
        raise ConfigError(f"the entry point {name} of {GROUP} is not a BackendSpec of that name")
    return spec


def working_specs() -> list[BackendSpec]:
    """A broken back end is reported when it is configured, and must not keep the others from being used."""
    specs = []
    for name in backend_names():
        try:
            specs.append(backend_spec(name))
        except ConfigError:
            continue
    return specs


def read_cluster(values: Any, context: Any = None) -> ClusterConfig:
    """A `[clusters.NAME]` section, by the rules of its scheduler. Raises `ValueError`."""
    name = values.get("scheduler") if isinstance(values, dict) else None
    if not isinstance(name, str):
        return ClusterConfig.model_validate(values, context=context)  # which says what is wrong
    if not is_backend(name.strip().lower()):
        error = ValueError(f"must be one of {', '.join(backend_names())}")
        problem = InitErrorDetails(type="value_error", loc=("scheduler",), input=name, ctx={"error": error})
        raise ValidationError.from_exception_data("cluster", [problem])
    spec = backend_spec(name.strip().lower())
    config = spec.settings.model_validate(values, context=context)
    if unknown := [source for source in config.sources or () if source not in spec.sources]:
        raise ValueError(f"sources: {spec.name} has no {unknown[0]!r}, only {', '.join(spec.sources)}")
    if config.sources is not None and config.sources[:1] != spec.sources[:1]:
        raise ValueError(f"sources: the first must be {spec.sources[0]}, as only it can tell that a job still runs")
    return config


def is_backend(name: str) -> bool:
    return _entry_point(name) is not None


def _entry_point(name: str) -> EntryPoint | None:
    """Our own come first, which spares most commands a look into every installed package."""
    return _own_entry_points().get(name) or _entry_points().get(name)


@cache
def _own_entry_points() -> dict[str, EntryPoint]:
    own = islice(distributions(name="jobwatchd"), 1)
    return {point.name: point for it in own for point in it.entry_points.select(group=GROUP)}


@cache
def _entry_points() -> dict[str, EntryPoint]:
    points = {point.name: point for point in entry_points(group=GROUP)}
    if not points:  # as after an update of a checkout that was installed with `pip install -e`
        raise ConfigError("no back end is registered, not even jobwatchd's own: install jobwatchd again with pip")
    return points
