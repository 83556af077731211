from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from convlog.server.app import create_app
from convlog.server.settings import Settings
from tests.support.service import Service


@pytest.fixture
def open_app(tmp_path):
    """Starts the app in this process, with the given settings, and returns a client of it."""
    with ExitStack() as stack:

        def start(database_url=str(tmp_path / "app.db"), **settings):
            app = create_app(Settings(database_url=database_url, **settings))
            client = TestClient(app, "http://localhost", follow_redirects=False)
            return stack.enter_context(client)

        yield start


@pytest.fixture
def api(open_app):
    return open_app()


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """One app for the tests that must store nothing."""
    app = create_app(Settings(database_url=str(tmp_path_factory.mktemp("empty") / "app.db")))
    with TestClient(app, "http://localhost") as client:
        yield client


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One real, open service for a module's tests."""
    with Service(tmp_path_factory.mktemp("shared") / "service.db") as running:
        yield running
