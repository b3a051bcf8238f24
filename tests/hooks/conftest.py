from contextlib import closing

import pytest

from tests.support.servers import HttpServer, SmtpServer


@pytest.fixture
def http(app):
    app.env["no_proxy"] = "127.0.0.1"
    with closing(HttpServer()) as server:
        yield server


@pytest.fixture
def smtp():
    with closing(SmtpServer()) as server:
        yield server
