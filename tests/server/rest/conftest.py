import pytest
from fastapi.testclient import TestClient

from convlog.server.app import create_app
from convlog.server.settings import Settings


@pytest.fixture
def http(db, database_url):
    app = create_app(Settings(database_url=database_url))
    with TestClient(app, base_url="http://localhost") as client:
        yield client


@pytest.fixture
def get(http):
    """The items of a list, or else the object, that a route gives."""

    def answer(path, **parameters):
        response = http.get(path, params=parameters)
        assert response.status_code == 200, response.text
        return response.json().get("items", response.json())

    return answer
