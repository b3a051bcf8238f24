import pytest

from jobwatchd.config import load_config
from jobwatchd.store.database import Database


@pytest.fixture
def connection(app):
    with Database(load_config(app.config_path)).write() as connection:
        yield connection
