"""The top level of config.toml."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, GetPydanticSchema, PrivateAttr, ValidationInfo, field_validator, model_validator
from pydantic_core import core_schema

from jobwatchd.config.backends import read_cluster
from jobwatchd.config.causes import CauseConfig
from jobwatchd.config.cluster import ClusterConfig
from jobwatchd.config.hook import HookConfig
from jobwatchd.config.metrics import MetricsConfig
from jobwatchd.config.retry import RetryConfig
from jobwatchd.config.values import Interval, Keyword, LocalPath, Name, Section, folder_of
from jobwatchd.locations import database_from, default_database, state_folder

_MOST_CAUSES = 200


def _read_by(read: Callable[..., Section]) -> GetPydanticSchema:
    """So that no command spends time on building the rules of a section that the file does not have."""
    schema = core_schema.with_info_plain_validator_function(lambda values, info: read(values, context=info.context))
    return GetPydanticSchema(lambda _kind, _handler: schema.copy())


Cluster = Annotated[ClusterConfig, _read_by(read_cluster)]
_Hook = Annotated[HookConfig, _read_by(HookConfig.model_validate)]
_Retry = Annotated[RetryConfig, _read_by(RetryConfig.model_validate)]


class Config(Section):
    database: Path | str = Field(default_factory=default_database, repr=False)
    journal_mode: Annotated[Literal["auto", "wal", "delete"], Keyword] = "auto"
    read_group: str | None = None
    site_socket: LocalPath | None = None
    retention: Interval | None = None
    lease: Interval = timedelta(seconds=30)
    log_format: Annotated[Literal["text", "json"], Keyword] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Keyword] = "info"
    diagnose: Annotated[Literal["text", "kind", "off"], Keyword] | None = None
    diagnose_owners: Annotated[Literal["mine", "all"], Keyword] = "mine"
    causes: Annotated[dict[Name, CauseConfig], Field(max_length=_MOST_CAUSES)] = {}  # noqa: RUF012
    metrics: MetricsConfig = Field(default_factory=MetricsConfig)
    clusters: dict[Name, Cluster] = {}  # noqa: RUF012 (pydantic copies defaults)
    hooks: dict[Name, _Hook] = {}  # noqa: RUF012
    retry: dict[Name, _Retry] = {}  # noqa: RUF012

    _file: str = PrivateAttr("")
    _edition: str = PrivateAttr("")

    def model_post_init(self, context: Any) -> None:
        self._file = (context or {}).get("file", "")
        self._edition = (context or {}).get("edition", "")

    @field_validator("database", mode="plain")
    @classmethod
    def _path_or_url(cls, value: object, info: ValidationInfo) -> Path | str:
        return database_from(folder_of(info), value)

    @model_validator(mode="after")
    def _filters_name_real_clusters(self) -> Self:
        for kind in ("hooks", "retry"):
            for name, section in getattr(self, kind).items():
                for cluster in section.clusters or ():
                    if self.clusters and cluster not in self.clusters:
                        raise ValueError(f"{kind}.{name}.clusters: there is no cluster {cluster!r}")
        return self

    @model_validator(mode="after")
    def _site_has_something_to_offer(self) -> Self:
        if self.site_socket and not self.clusters_of_the_site:
            raise ValueError('site_socket: it needs a cluster with discover = "all", and without ssh')
        return self

    @property
    def clusters_of_the_site(self) -> dict[str, ClusterConfig]:
        return {name: it for name, it in self.clusters.items() if it.discover == "all" and not (it.ssh or it.site)}

    def leaves_out(self, cluster: str) -> bool:
        """Such a cluster may have been removed or renamed, and must not raise an alarm for ever."""
        return bool(self.clusters) and cluster not in self.clusters

    @property
    def file(self) -> str:
        """Which it was read from; empty for the defaults."""
        return self._file

    @property
    def edition(self) -> str:
        """Of the file, as it was read."""
        return self._edition

    @property
    def spool(self) -> Path:
        """Where jobs without a scheduler's record leave their status."""
        if isinstance(self.database, Path):
            return self.database.with_name(self.database.name + "-spool")
        return state_folder() / "spool"
