"""The JSON API: authentication, authorization, validation and documentation."""

import re
from pathlib import Path

import pytest

from db.connection import fetch_scalar
from db.reading.profile_signals import list_profile_signals
from db.users.api_tokens import delete_api_token, insert_api_token, list_api_tokens
from presentation.api.openapi_docs import build_openapi_schema
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import (
    create_test_article,
    create_test_digest,
    create_test_feed,
    create_test_user,
    get_article_story_id,
)
from tests.support.web_client import TEST_ORIGIN

OPERATIONS = [(method.upper(), path) for path, methods in build_openapi_schema()["paths"].items() for method in methods]


@pytest.fixture
def api_client_factory(conn, client_factory):
    def create_api_client(user_id):
        token = insert_api_token(conn, user_id, "A script")
        return client_factory(base_url=f"{TEST_ORIGIN}/api/v1", headers={"Authorization": f"Bearer {token}"})

    return create_api_client


def test_every_operation_requires_token_and_rejects_session_cookie(conn, client_factory):
    session_client = client_factory(conn, create_test_user(conn, role="admin"))
    assert OPERATIONS
    for method, path in OPERATIONS:
        response = session_client.request(method, re.sub(r"{\w+}", "1", path))
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_token_is_stored_hashed_and_rejected_once_revoked_or_user_is_disabled(conn, api_client_factory):
    user_id = create_test_user(conn, "ada@example.org")
    first_client = api_client_factory(user_id)
    second_client = api_client_factory(user_id)
    assert first_client.get("me").json()["email"] == "ada@example.org"
    stored_tokens = fetch_scalar(conn, "SELECT json_agg(t)::text FROM api_tokens t")
    assert first_client.headers["Authorization"][-20:] not in stored_tokens
    used_token, unused_token = list_api_tokens(conn, user_id)
    assert used_token.used_at
    assert not unused_token.used_at
    delete_api_token(conn, user_id, used_token.id)
    delete_api_token(conn, create_test_user(conn), unused_token.id)
    assert first_client.get("me").status_code == 401
    assert second_client.get("me").status_code == 200
    conn.execute("UPDATE users SET disabled_at = now()")
    assert second_client.get("me").status_code == 401


def test_reading_and_feedback_endpoints(conn, api_client_factory):
    user_id = create_test_user(conn)
    feed_id = create_test_feed(conn, "Herald")
    older_article_id = create_test_article(conn, feed_id)
    article_id = create_test_article(conn, feed_id, "Harbour opens", "Ships came in. All cheered.")
    client = api_client_factory(user_id)
    assert client.get("digests/latest").status_code == 404
    digest_id = create_test_digest(conn, user_id, [article_id])
    assert [digest["id"] for digest in client.get("digests").json()] == [digest_id]
    (story,) = client.get("digests/latest").json()["sections"][0]["stories"]
    assert (story["headline"], story["summary"]) == ("Harbour opens", ["Ships came in.", "All cheered."])
    assert client.get(f"stories/{story['id']}").json()["lead"]["outlet"] == "Herald"
    assert client.get(f"articles/{article_id}").json()["summary_offsets"][1] == {"start": 15, "end": 27}
    assert client.get("search?q=ship").json()["items"][0]["excerpt"][0] == {"text": "Ships", "match": True}
    cursor = client.get("articles?limit=1").json()["next"]
    assert [entry["id"] for entry in client.get(f"articles?after={cursor}").json()["items"]] == [older_article_id]

    assert client.put(f"articles/{article_id}/reactions/star").status_code == 204
    assert [entry["id"] for entry in client.get("articles?starred=true").json()["items"]] == [article_id]
    assert client.delete(f"articles/{article_id}/reactions/star").status_code == 204
    assert client.post("read-marks", json={}).json() == {"marked": 2}
    assert client.get("articles?unread=true").json()["items"] == []
    assert list_profile_signals(conn, user_id) == []
    mute_response = client.post("interests", json={"kind": "phrase", "name": "harbour", "choice": "mute"})
    assert mute_response.json()["muted_words"] == ["harbour"]
    assert client.get(f"digests/{digest_id}").json()["sections"] == []


def test_operators_manage_feeds_and_readers_only_subscribe(conn, api_client_factory):
    operator = api_client_factory(create_test_user(conn, role="operator"))
    reader = api_client_factory(create_test_user(conn))
    payload = {"url": "https://paper.invalid/feed?key=hush", "visibility": "opt-in"}
    status_codes = [client.post("feeds", json=payload).status_code for client in (reader, operator, operator)]
    assert status_codes == [403, 201, 200]
    (feed,) = reader.get("feeds").json()
    assert "hush" not in str(feed)
    assert not feed["followed"]
    path = f"feeds/{feed['id']}"
    assert reader.put(f"{path}/subscription", json={"choice": "always"}).json()["followed"]
    for response in (reader.patch(path, json={"paused": True}), reader.delete(path), reader.post(f"{path}/refresh")):
        assert response.status_code == 403
    updated_feed = operator.patch(path, json={"title": "Paper", "paused": True}).json()
    assert (updated_feed["name"], updated_feed["paused"], updated_feed["url"]) == ("Paper", True, payload["url"])
    assert operator.delete(path).status_code == 204
    assert reader.get("feeds").json() == []


def test_submitting_masked_url_keeps_stored_password(conn, api_client_factory):
    client = api_client_factory(create_test_user(conn, role="operator"))
    feed = client.post("feeds", json={"url": "https://ada:hush@paper.invalid/feed"}).json()
    assert "hush" not in str(feed)
    assert feed["visibility"] == "private"
    assert client.patch(f"feeds/{feed['id']}", json={"url": feed["url"]}).status_code == 200
    assert "hush" in fetch_scalar(conn, "SELECT url FROM feeds")


def test_other_users_resources_return_404(conn, api_client_factory):
    owner_id = create_test_user(conn, role="operator")
    admin = api_client_factory(create_test_user(conn, role="admin"))
    article_id = create_test_article(conn, feed_id := create_test_feed(conn, visibility="private", owner_id=owner_id))
    path_params = {
        "article_id": article_id,
        "feed_id": feed_id,
        "story_id": get_article_story_id(conn, article_id),
        "kind": "star",
    }
    path_params["digest_id"] = create_test_digest(conn, owner_id, [article_id])
    path_params["watch_id"] = create_test_watch(conn, owner_id, name="Acme").id
    path_params |= {"briefing_id": create_test_briefing(conn, owner_id, name="Press").id, "recipient_id": 1}
    for method, path in OPERATIONS:
        if "{" in path and not (method == "DELETE" and "reactions" in path):
            body = {"choice": "follow"} if path.endswith("subscription") else {}
            assert admin.request(method, TEST_ORIGIN + path.format(**path_params), json=body).status_code == 404, path


def test_invalid_input_is_rejected_with_reason(conn, api_client_factory):
    client = api_client_factory(create_test_user(conn, role="operator"))
    assert "first page" in client.get("articles?after=x").json()["detail"]
    assert client.get("articles?categry=world").json()["detail"][0]["loc"] == ["query", "categry"]
    for path in ("articles?category=%00", f"articles?after=1_{'9' * 30}x", "search?q=%20", f"articles/{2**63}"):
        assert client.get(path).status_code in (400, 422), path
    for body in ('{"url": "\\ud800"}', '{"\\ud800": 1}', '{"url": NaN}', "[" * 100_000, b"\xff", '{"url": "ftp://a"}'):
        for media_type in ("application/json", "text/plain"):
            assert client.post("feeds", content=body, headers={"Content-Type": media_type}).status_code in (400, 422)


def test_api_reference_and_manual_list_every_operation(client_factory):
    page = client_factory().get_page("/api/docs")
    assert {tuple(heading.text().split()) for heading in page.css("h3 code")} == set(OPERATIONS)
    fragments = [link.attributes["href"] for link in page.css("a[href^='#']")]
    assert fragments
    assert [fragment for fragment in fragments if not page.css_first(fragment)] == []
    assert client_factory().get("/api/openapi.json").json() == build_openapi_schema()
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    assert {(method, f"/api/v1{path}") for method, path in re.findall(r"`([A-Z]+) (/\S+)`", manual)} == set(OPERATIONS)
