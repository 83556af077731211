import pytest

from tests.support.dashboard import Page, days_ago
from tests.support.records import converted, store
from tests.support.service import create_token

BROWSER = {"Accept": "text/html"}


@pytest.fixture
def token(tmp_path):
    return create_token(tmp_path / "app.db", "read", "ours")


def test_signing_in_shows_the_tokens_project_until_signing_out(token, api):
    sent = (converted(f"{who}-model", days_ago(1), "ADD", project=who) for who in ("ours", "other"))
    store(api.app.state.backend.db, *sent)
    asked = api.get("/models?since=7d", headers=BROWSER, follow_redirects=True)
    fields = {a["name"]: a.get("value") for tag, a in Page(asked.text).elements if tag == "input"}

    page = api.post("/sign-in", data=fields | {"token": f" {token}\n"}, follow_redirects=True)
    assert page.url == "http://localhost/models?since=7d"
    assert "ours-model" in page.text
    assert "other" not in page.text
    assert page.headers["cache-control"] == "no-store"
    assert api.get("/projects/other/models/other-model").status_code == 403

    assert api.post("/sign-out").headers["location"] == "/sign-in"
    assert api.get("/models", headers=BROWSER).status_code == 303


def test_a_token_that_cannot_read_is_refused_with_the_reason(token, api, tmp_path):
    sender = create_token(tmp_path / "app.db", "ingest")
    for given, status, reason in (("cvl_wrong", 401, "unknown"), (sender, 403, "read scope")):
        response = api.post("/sign-in", data={"token": given})
        assert response.status_code == status
        assert reason in Page(response.text).text
        assert given not in response.text
        assert not api.cookies


def test_signing_in_never_leads_to_another_site(token, api):
    for target in (
        "//a.example",
        "/\\a.example",
        "/\t/a.example",
        "https://a.example",
        "/\r\nA: b",
    ):
        response = api.post("/sign-in", data={"token": token, "next": target})
        assert response.headers["location"] == "/"


def test_an_open_service_has_no_sign_in(api):
    assert api.get("/sign-in?next=/ops").headers["location"] == "/ops"
    assert "Sign out" not in api.get("/").text
