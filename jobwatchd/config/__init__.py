"""config.toml: its keys, and where it is found."""

from jobwatchd.config.cluster import ClusterConfig
from jobwatchd.config.hook import HookConfig
from jobwatchd.config.loading import load_config
from jobwatchd.config.top import Config

__all__ = ["ClusterConfig", "Config", "HookConfig", "load_config"]
