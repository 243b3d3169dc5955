"""Access control and input handling of every route, for every role."""

import re
import socket
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts

from db.connection import fetch_scalar
from db.users.api_tokens import insert_api_token, list_api_tokens
from db.users.roles import ROLES
from db.users.watches import list_watches
from presentation.app import create_app
from presentation.http.access_levels import ACCESS_LEVEL_BY_DEPENDENCY
from presentation.http.connection_pool import POOL_SIZE
from presentation.services.accounts.administration import change_account_role
from presentation.services.actors import COMMAND_LINE
from presentation.web.reading.article_list_pages import ArticleListParams
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import (
    create_test_article,
    create_test_feed,
    create_test_picture,
    get_article_story_id,
    get_reaction_types,
)
from tests.support.web_client import SCRIPT_REQUEST_HEADERS, run_uvicorn_server

# Repeats the routes that need no session, so that making a route public takes two deliberate changes.
PUBLIC_PATHS = {"/sign-in", "/join/{secret}", "/healthz", "/livez", "/api/docs", "/api/openapi.json"}
PUBLIC_PATHS |= {"/sign-in/oidc", "/sign-in/oidc/callback", "/reset"}
PATH_PARAM_VALUES = {"kind": "star", "what": "phrase", "tier": "ir", "secret": "wrong", "day": "2020-01-01"}


def collect_access_levels(dependant):
    access_levels = (
        {ACCESS_LEVEL_BY_DEPENDENCY[dependant.call]} if dependant.call in ACCESS_LEVEL_BY_DEPENDENCY else set()
    )
    return access_levels.union(*map(collect_access_levels, dependant.dependencies))


def list_routes(app):
    """Returns (method, path, access level) for every route, and asserts that each declares exactly one level."""
    routes = []
    for route in iter_route_contexts(app.routes):
        if route.path != "/static":
            access_levels = collect_access_levels(route.dependant) if hasattr(route, "dependant") else set()
            assert len(access_levels) == 1, f"{route.path} must declare one access level, got {access_levels or 'none'}"
            routes += [(method, route.path, *access_levels) for method in route.methods]
    return routes


def fill_path_params(path):
    """Fills the parameters of `path`. The ids match no row, so requests to the result modify nothing."""
    return re.sub(r"{(\w+)[^}]*}", lambda match: PATH_PARAM_VALUES.get(match[1], "999999"), path)


def test_route_without_access_level_is_detected():
    app = create_app("postgresql:///unused")
    router = APIRouter()
    router.get("/forgotten")(lambda: "hello")
    app.include_router(router)
    with pytest.raises(AssertionError, match="/forgotten must declare one access level"):
        list_routes(app)


def test_every_route_enforces_its_declared_access_level(client_factory, conn, user_ids, sample_news):
    clients = {None: client_factory()} | {role: client_factory(conn, getattr(user_ids, role)) for role in ROLES}
    routes = list_routes(clients[None].app)
    assert {path for _, path, access in routes if access == "anyone"} == PUBLIC_PATHS
    assert {access for _, path, access in routes if path.startswith("/admin")} == {"admin"}
    assert {path for _, path, access in routes if path.startswith(("/feeds", "/welcome")) and access != "reader"} == {
        "/feeds/categories",
        "/feeds/categories/remove",
        "/feeds/folders/rename-default",
        "/feeds/public",
    }

    for method, path, access in sorted(routes, key=lambda route: route[1] == "/sign-out"):
        for role, client in clients.items():
            headers = {"X-CSRF-Token": client.csrf_token}
            response = client.request(method, fill_path_params(path), headers=headers, follow_redirects=False)
            status, case = response.status_code, (method, path, role)
            is_sign_in_redirect = response.headers.get("location", "").startswith("/sign-in") and path != "/sign-out"
            assert "default-src 'none'" in response.headers["content-security-policy"], case
            if access == "token" or (path, role) == ("/metrics", None):
                assert status in (401, 404), case
            elif access == "anyone":
                assert status not in (401, 403, 500), case
            elif role is None:
                assert status == 303, case
                assert response.headers["location"].startswith("/sign-in"), case
            elif ROLES.index(role) < ROLES.index(access):
                assert status == 403, case
            else:
                assert status in (200, 303, 400, 404), case
                assert not is_sign_in_redirect, case


def test_every_form_requires_own_csrf_token_and_same_origin(client_factory, conn, user_ids):
    admin = client_factory(conn, user_ids.admin)
    reader = client_factory(conn, user_ids.reader)
    form_routes = [
        (method, path) for method, path, access in list_routes(admin.app) if method != "GET" and access != "token"
    ]
    assert len(form_routes) > 30
    for method, path in form_routes:
        for headers in (
            {},
            {"X-CSRF-Token": reader.csrf_token},
            {"X-CSRF-Token": admin.csrf_token, "Sec-Fetch-Site": "same-site"},
        ):
            assert admin.request(method, fill_path_params(path), headers=headers).status_code == 403, (path, headers)


def test_cross_site_post_does_not_replace_session_cookie(client_factory):
    assert "set-cookie" not in client_factory().post("/sign-in").headers


def test_reader_cannot_access_other_users_resources(client_factory, conn, user_ids, sample_news):
    watch_id = create_test_watch(conn, user_ids.admin, name="Acme").id
    insert_api_token(conn, user_ids.admin, "script")
    [token] = list_api_tokens(conn, user_ids.admin)
    reader = client_factory(conn, user_ids.reader)

    assert reader.get(f"/digests/{sample_news.digest_ids['admin']}").status_code == 404
    assert reader.post_form(f"/watches/{watch_id}/remove").status_code == 404
    assert reader.post_form("/watches/edit", name="Mine", watch_id=watch_id).status_code == 404
    reader.post_form(f"/settings/tokens/{token.id}/revoke")

    assert [saved_watch.name for saved_watch in list_watches(conn, user_ids.admin)] == ["Acme"]
    assert list_api_tokens(conn, user_ids.admin) == [token]
    assert "Acme" not in reader.get("/settings/export").text


@pytest.mark.parametrize("role", ["reader", "admin"])
def test_private_feed_is_accessible_only_to_owner(client_factory, conn, user_ids, role):
    feed_id = create_test_feed(conn, "Hushed Letter", visibility="private", owner_id=user_ids.operator, folder="Hushed")
    article_id = create_test_article(conn, feed_id, "Hushed merger talks")
    page_paths = [
        f"/articles/{article_id}",
        f"/stories/{get_article_story_id(conn, article_id)}",
        create_test_picture(conn, article_id),
    ]
    page_paths += [f"/latest?feed={feed_id}", f"/feeds/{feed_id}", f"/feeds/{feed_id}/remove"]
    form_paths = [
        f"/articles/{article_id}/reactions/star",
        f"/articles/{article_id}/category",
        f"/choices/feed/{feed_id}",
    ]
    form_paths += [
        f"/feeds/{feed_id}{action}" for action in ("", "/subscription", "/pause", "/resume", "/refresh", "/remove")
    ]
    owner_client = client_factory(conn, user_ids.operator)
    other_client = client_factory(conn, getattr(user_ids, role))

    assert {owner_client.get(path).status_code for path in page_paths} == {200}
    assert {other_client.get(path).status_code for path in page_paths} <= {403, 404}
    assert {other_client.post_form(form_path, category="sports").status_code for form_path in form_paths} <= {403, 404}
    for path in (
        "/",
        "/latest",
        "/search?q=merger",
        f"/search?q=merger&feed={feed_id}",
        "/feeds",
        "/feeds/folders",
        "/welcome/sources",
        "/feeds/add?since=2020-01-01T00:00:00Z",
    ):
        assert "Hushed" not in other_client.get(path).text
    assert "Hushed" not in other_client.get("/feeds/export").text
    assert not get_reaction_types(conn, getattr(user_ids, role), article_id)


def test_secret_in_shared_feed_url_is_shown_only_to_owner(client_factory, conn, user_ids):
    url = "https://paid.invalid/feed?key=s3cret"
    feed_id = create_test_feed(conn, "Paid", url=url, site_url=url, owner_id=user_ids.operator)
    page_paths = [
        "/feeds",
        f"/feeds/{feed_id}",
        "/feeds/export",
        f"/latest?feed={feed_id}",
        "/settings/export",
        "/feeds/add?since=2020-01-01T00:00:00Z",
    ]
    for role in ("reader", "admin"):
        client = client_factory(conn, getattr(user_ids, role))
        assert not [path for path in page_paths if "s3cret" in client.get(path).text]
    assert "s3cret" in client_factory(conn, user_ids.operator).get("/feeds/export").text


def test_role_change_takes_effect_immediately(client_factory, conn, user_ids):
    operator = client_factory(conn, user_ids.operator)
    assert operator.get("/feeds/categories").status_code == 200
    change_account_role(conn, COMMAND_LINE, user_ids.operator, "reader")
    assert operator.get("/feeds/categories").status_code == 403


def test_signed_out_script_request_returns_401_json(client_factory):
    response = client_factory().get("/", headers=SCRIPT_REQUEST_HEADERS)
    assert response.status_code == 401
    assert response.json() == {"detail": "You are signed out, so nothing was changed. Reload the page to sign in."}


def test_body_and_upload_sizes_are_limited(client_factory, conn, user_ids):
    operator = client_factory(conn, user_ids.operator)
    assert operator.post_form("/settings/account", name="x" * 1_100_000).status_code == 413
    assert operator.post_form("/feeds/add", files={"file": ("big.opml", b" " * 11_100_000)}).status_code == 413
    large_opml = b'<opml><outline xmlUrl="https://large.invalid/feed"/>' + b" " * 2_000_000
    assert operator.post_form("/feeds/add", files={"file": ("large.opml", large_opml)}).status_code == 200
    assert fetch_scalar(conn, "SELECT count(*) FROM feeds") == 1


@pytest.mark.parametrize(
    "path",
    [
        "/articles/" + "9" * 30,
        "/digests/x",
        "/latest?after=soon",
        "/latest?feed=x",
        "/latest?category=%00",
        "/search?q=ferry&until=9999-12-31",
        "/search?q=" + "word+" * 200,
        "/search?q=-",
        "/digests?before=soon",
    ],
)
def test_malformed_url_returns_html_error_page(client_factory, conn, user_ids, path):
    response = client_factory(conn, user_ids.reader).get(path)
    assert response.status_code in (400, 404)
    assert response.headers["content-type"].startswith("text/html")


def test_slow_clients_and_concurrent_requests_do_not_exhaust_connection_pool(database_url, monkeypatch):
    partial_request = b"POST /sign-out HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nContent-Type: %s\r\n\r\na"
    with (
        run_uvicorn_server(database_url, monkeypatch) as origin,
        httpx.Client(base_url=origin, timeout=60) as client,
        ExitStack() as stack,
    ):
        for _ in range(POOL_SIZE):
            slow_socket = stack.enter_context(socket.create_connection((client.base_url.host, client.base_url.port)))
            slow_socket.sendall(partial_request % b"application/x-www-form-urlencoded")
        with ThreadPoolExecutor(60) as executor:
            assert set(executor.map(lambda _: client.get("/sign-in").status_code, range(60))) == {200}


EDGE_CASE_VALUES = ["", "\0", "9" * 30, "é😀 %s{0}\\'\"\r\nb: c", "x" * 5000, "http://["]


def test_edge_case_values_in_any_field_cause_no_server_error(client_factory, conn, user_ids, sample_news):
    """Varies one field at a time and keeps the others valid, so that each value reaches the route handler."""
    valid_fields = {
        "email": "new@example.org",
        "name": "Name",
        "role": "reader",
        "category": "sports",
        "choice": "mute",
    }
    valid_fields |= {
        "hour": 7,
        "zone": "UTC",
        "length": 15,
        "summary_length": 3,
        "addresses": "a.invalid",
        "q": "ferry",
        "path": "News",
    }
    create_test_feed(conn, folder="News")
    path_params = {
        "feed_id": sample_news.gazette_id,
        "article_id": sample_news.ferry_id,
        "user_id": user_ids.reader,
    } | PATH_PARAM_VALUES
    client = client_factory(conn, user_ids.admin)
    client.headers["X-CSRF-Token"], client.follow_redirects = client.csrf_token, False
    tested_fields = set()
    for route in iter_route_contexts(client.app.routes):
        if route.path.startswith(("/static", "/api", "/reader", "/sign-out", "/settings/password")):
            continue
        path = route.path.format_map(defaultdict(lambda: 1, path_params))
        fields = [field.name for field in route.dependant.body_params + route.dependant.query_params]
        for field in fields or (ArticleListParams.model_fields if route.path in ("/latest", "/search") else []):
            tested_fields.add(field)
            for value in EDGE_CASE_VALUES:
                submitted_fields = valid_fields | {field: value}
                response = client.request(min(route.methods), path, params=submitted_fields, data=submitted_fields)
                assert response.status_code < 500, (path, field, value)
    assert {"email", "name", "addresses", "own_title", "new_path", "limit"} <= tested_fields
