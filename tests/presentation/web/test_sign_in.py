"""One-time links, passwords, sessions, sign-in throttling and reverse proxies."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from db.connection import fetch_scalar, open_connection
from db.errors import DaybriefError
from db.users.accounts import find_user, list_users, lock_password_hash, set_password_hash
from db.users.sessions import insert_session, resume_session, try_record_password_attempt
from presentation.services.accounts.administration import disable_account
from presentation.services.accounts.one_time_links import (
    create_first_admin_link,
    create_password_link,
    create_sign_in_link,
)
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.services.accounts.user_accounts import ensure_admin
from presentation.services.actors import COMMAND_LINE
from presentation.web.redirects import sanitize_redirect_path
from tests.support.web_client import TEST_PASSWORD, extract_texts, open_client_factory

PROXY_ADDRESS, UNTRUSTED_ADDRESS = ("10.0.0.2", 1), ("203.0.113.9", 1)


def sign_in(client, email="reader@example.org", password=TEST_PASSWORD, **options):
    return client.post_form("/sign-in", email=email, password=password, follow_redirects=False, **options)


def is_signed_in(client, **options):
    return client.get("/starred", follow_redirects=False, **options).status_code == 200


def test_first_admin_link_survives_previews_and_creates_one_admin(client_factory, conn):
    link = create_first_admin_link(conn)
    second_link = create_first_admin_link(conn)
    for _ in range(2):
        assert client_factory().get(link).status_code == 200

    client = client_factory()
    error_response = client.post_form(link, email="ada@example.org", name="Ada", password="tiny")
    assert error_response.status_code == 400
    assert 'value="Ada"' in error_response.text
    assert "tiny" not in error_response.text
    assert list_users(conn) == []

    assert client.post_form(link, email=" Ada@example.org ", password=TEST_PASSWORD).url.path == "/welcome/sources"
    [admin] = list_users(conn)
    assert (admin.email, admin.role) == ("Ada@example.org", "admin")
    assert lock_password_hash(conn, admin.id).startswith("$argon2id$")
    assert create_first_admin_link(conn) is None
    assert [
        client_factory().post_form(used_link, email="eve@example.org", password=TEST_PASSWORD).status_code
        for used_link in (link, second_link)
    ] == [410, 410]


def test_first_admin_link_is_invalid_once_an_admin_exists(client_factory, conn, password_hash):
    link = create_first_admin_link(conn)
    set_password_hash(conn, ensure_admin(conn, "ada@example.org").id, password_hash)
    assert client_factory().get(link).status_code == 410


def test_sign_in_link_is_single_use_and_redirects_to_today(client_factory, conn, user_ids):
    link = create_sign_in_link(conn, user_ids.reader)
    assert client_factory().post_form(link).url.path == "/"
    assert client_factory().post_form(link).status_code == 410


def test_password_link_expires_and_is_replaced_by_newer_link(client_factory, conn, user_ids):
    reader = find_user(conn, user_ids.reader)
    old_link = create_password_link(conn, reader)
    new_link = create_password_link(conn, reader)
    assert [client_factory().get(link).status_code for link in (old_link, new_link)] == [410, 200]
    conn.execute("UPDATE account_links SET expires_at = now()")
    assert client_factory().get(new_link).status_code == 410


def test_sign_in_redirects_to_requested_page_and_rotates_cookie(client_factory, user_ids):
    client = client_factory()
    redirect_path = client.get_page("/latest?unread=true").css_first("[name=to]").attributes["value"]
    anonymous_cookies = dict(client.cookies)
    response = sign_in(client, " READER@example.org", to=redirect_path)
    assert response.headers["location"] == "/latest?unread=true"
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=lax" in response.headers["set-cookie"]
    assert not is_signed_in(client_factory(cookies=anonymous_cookies))


@given(st.text("/\\\t\n .:@a", max_size=8))
def test_redirect_path_never_leaves_site(target):
    normalized_path = sanitize_redirect_path(target).replace("\\", "/").replace("\t", "").replace("\n", "")
    assert normalized_path.startswith("/")
    assert not normalized_path.startswith("//")


def test_sign_in_error_does_not_reveal_whether_account_exists(client_factory, conn, user_ids):
    disable_account(conn, COMMAND_LINE, user_ids.operator)
    attempts = [
        ("reader@example.org", "wrong"),
        ("nobody@example.org", TEST_PASSWORD),
        ("operator@example.org", TEST_PASSWORD),
    ]
    assert len({extract_texts(sign_in(client_factory(), *credentials), ".alert")[0] for credentials in attempts}) == 1


def test_failed_attempts_are_throttled_without_locking_out_other_networks(client_factory, conn, user_ids):
    throttled_client = client_factory(client=UNTRUSTED_ADDRESS)
    forged_headers = [{"X-Forwarded-For": f"198.51.100.{index}"} for index in range(6)]
    assert [sign_in(throttled_client, password="guess", headers=headers).status_code for headers in forged_headers] == [
        400
    ] * 5 + [429]
    assert sign_in(throttled_client).status_code == 429
    assert sign_in(client_factory(client=PROXY_ADDRESS)).status_code == 303

    conn.execute("UPDATE password_attempts SET attempted_at = attempted_at - interval '16 minutes'")
    assert sign_in(throttled_client).status_code == 303


def test_attempts_are_limited_per_network_and_per_account(conn):
    now = datetime.now(UTC)
    assert sum(try_record_password_attempt(conn, f"{index}@example.org", "one", now) for index in range(40)) == 30
    assert sum(try_record_password_attempt(conn, "ada@example.org", str(index), now) for index in range(60)) == 50


def test_password_change_revokes_other_sessions(client_factory, conn, user_ids):
    current_client = client_factory(conn, user_ids.reader)
    other_client = client_factory(conn, user_ids.reader)
    assert (
        current_client.post_form("/settings/password", current="wrong", password="café on the corner").status_code
        == 400
    )
    assert is_signed_in(other_client)

    current_client.post_form("/settings/password", current=TEST_PASSWORD, password="café on the corner")
    assert is_signed_in(current_client)
    assert not is_signed_in(other_client)
    assert sign_in(other_client).status_code == 400
    assert sign_in(other_client, password="cafe\N{COMBINING ACUTE ACCENT} on the corner").status_code == 303


def test_sign_out_revokes_session_on_server(client_factory, conn, user_ids):
    client = client_factory(conn, user_ids.reader)
    cloned_client = client_factory(cookies=dict(client.cookies))
    assert is_signed_in(cloned_client)
    assert extract_texts(client.post_form("/sign-out"), "#toast span") == ["You are signed out."]
    assert not is_signed_in(cloned_client)


def test_session_expiry_is_extended_by_use(conn, user_ids):
    start_time = datetime.now(UTC)
    secret = insert_session(conn, user_ids.reader, start_time)
    resumed_users = [resume_session(conn, secret, start_time + timedelta(days=days)) for days in (29, 58, 89)]
    assert [user and user.id for user in resumed_users] == [user_ids.reader, user_ids.reader, None]
    assert secret.encode() not in fetch_scalar(conn, "SELECT secret_hash FROM sessions")


def test_links_and_cookies_are_secure_behind_tls_proxy(database_url, conn, user_ids, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_PUBLIC_URL", "https://news.example.org")
    monkeypatch.setenv("DAYBRIEF_TRUSTED_PROXIES", "10.0.0.0/24, ::1")
    with open_client_factory(database_url) as create_client:
        client = create_client(base_url="https://inside", client=PROXY_ADDRESS)
        sign_in(client, password="wrong", headers={"X-Forwarded-For": "1.1.1.1, 2001:db8::7"})
        cookie = sign_in(client, "admin@example.org").headers["set-cookie"]
        invitation_response = client.post_form("/admin/people", email="new@example.org")
    assert cookie.startswith("__Host-daybrief=")
    assert "Secure" in cookie
    assert 'value="https://news.example.org/join/' in invitation_response.text
    assert fetch_scalar(conn, "SELECT network FROM password_attempts") == "2001:db8::/64"


def test_identity_header_is_ignored_by_default(client_factory, user_ids):
    assert not is_signed_in(client_factory(client=("127.0.0.1", 1)), headers={"Remote-Email": "admin@example.org"})


@pytest.fixture
def identity_header_environment(monkeypatch):
    monkeypatch.setenv("DAYBRIEF_TRUSTED_PROXIES", PROXY_ADDRESS[0])
    monkeypatch.setenv("DAYBRIEF_IDENTITY_HEADER", "Remote-Email")


def test_identity_header_is_accepted_only_from_trusted_proxies(
    identity_header_environment, client_factory, conn, user_ids
):
    reader_headers = {"Remote-Email": "Reader@example.org", "X-Forwarded-For": "198.51.100.1"}
    assert is_signed_in(client_factory(client=PROXY_ADDRESS), headers=reader_headers)
    assert not is_signed_in(
        client_factory(client=UNTRUSTED_ADDRESS), headers=reader_headers | {"X-Forwarded-For": PROXY_ADDRESS[0]}
    )
    assert not is_signed_in(
        client_factory(client=PROXY_ADDRESS), headers=[("Remote-Email", "admin@example.org"), *reader_headers.items()]
    )
    assert client_factory(client=PROXY_ADDRESS).get("/", headers={"Remote-Email": "new@example.org"}).status_code == 403

    client = client_factory(client=PROXY_ADDRESS, headers=reader_headers)
    assert client.post("/settings/account", data={"name": "Forged"}).status_code == 403
    client.post_form("/settings/account", name="Rea")
    assert find_user(conn, user_ids.reader).name == "Rea"
    disable_account(conn, COMMAND_LINE, user_ids.reader)
    assert not is_signed_in(client)


def test_single_sign_on_can_create_reader_accounts(identity_header_environment, database_url, conn, monkeypatch):
    monkeypatch.setenv("DAYBRIEF_IDENTITY_ADDS_READERS", "true")
    with open_client_factory(database_url) as create_client:
        assert is_signed_in(create_client(client=PROXY_ADDRESS), headers={"Remote-Email": "new@example.org"})
    assert [(user.email, user.role) for user in list_users(conn)] == [("new@example.org", "reader")]


@pytest.mark.parametrize("proxies", ["", "0.0.0.0/0", "proxy"])
def test_single_sign_on_requires_valid_trusted_proxies(identity_header_environment, monkeypatch, proxies):
    monkeypatch.setenv("DAYBRIEF_TRUSTED_PROXIES", proxies)
    with pytest.raises(DaybriefError, match="DAYBRIEF_TRUSTED_PROXIES"):
        AuthenticationSettings.load()


def test_site_recovers_from_database_outage(client_factory, conn, user_ids, home):
    client = client_factory(conn, user_ids.reader)
    database_name = conn.info.dbname
    terminate_connections_query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
    with open_connection(home.postgres.url) as admin_conn:
        admin_conn.execute(terminate_connections_query, [database_name])
        assert is_signed_in(client)

        admin_conn.execute(f"ALTER DATABASE {database_name} ALLOW_CONNECTIONS false")
        admin_conn.execute(terminate_connections_query, [database_name])
        response = client.get("/starred")
        assert response.status_code == 503
        assert extract_texts(response, "h1") == ["Back in a moment"]

        admin_conn.execute(f"ALTER DATABASE {database_name} ALLOW_CONNECTIONS true")
        assert any(is_signed_in(client) for _ in range(3))
    with pytest.raises(psycopg.OperationalError):
        conn.execute("SELECT")
