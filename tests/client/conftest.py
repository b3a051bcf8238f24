import pytest

from jobwatchd import Client


@pytest.fixture
def client(app, monkeypatch):
    monkeypatch.chdir(app.folder)
    return Client(app.config_path)
