"""Sign-in through a real OpenID Connect provider on loopback."""

import subprocess
import sys
from operator import attrgetter

import httpx2
import oidc_provider_mock
import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request

from db.connection import fetch_scalar
from db.errors import DaybriefError
from presentation.http.connection_pool import POOL_SIZE
from presentation.services.accounts.administration import disable_account
from presentation.services.accounts.settings import AuthenticationSettings
from presentation.services.accounts.user_accounts import create_account, find_account
from presentation.services.actors import COMMAND_LINE
from tests.support.processes import find_free_port
from tests.support.web_client import open_client_factory


@pytest.fixture(scope="module")
def issuer():
    with oidc_provider_mock.run_server_in_thread(require_nonce=True) as server:
        yield f"http://localhost:{server.server_port}"


def patch_removed_authlib_attributes(monkeypatch):
    """Restores `request.redirect_uri` and `request.data`, which oidc-provider-mock 0.4.8 reads.

    Authlib 1.10 has them only on `request.payload`.
    """
    for name in ("redirect_uri", "data"):
        monkeypatch.setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)


@pytest.fixture
def oidc_environment(issuer, monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # the mock provider serves plain HTTP
    patch_removed_authlib_attributes(monkeypatch)
    for name, value in {"ISSUER": issuer, "CLIENT_ID": "daybrief", "CLIENT_SECRET": "hush", "NAME": "Acme"}.items():
        monkeypatch.setenv(f"DAYBRIEF_OIDC_{name}", value)


@pytest.fixture
def client_factory(oidc_environment, database_url, user_ids):
    with open_client_factory(database_url) as create_client:
        yield create_client


def authorize_at_provider(client, email="reader@example.org", verified=True, **form_fields):
    """Follows the sign-in page's link, submits the provider's form, and returns the callback URL."""
    link = client.get_page("/sign-in?to=/starred").css_first("a.button")
    assert link.text() == "Sign in with Acme"
    authorization_url = httpx2.URL(client.get(link.attributes["href"], follow_redirects=False).headers["location"])
    assert authorization_url.params["code_challenge_method"] == "S256"
    claims = {"email": email} | ({} if verified is None else {"email_verified": verified})
    httpx2.put(authorization_url.join("/users/someone"), json=claims).raise_for_status()
    response = httpx2.post(authorization_url, data=form_fields or {"sub": "someone"})
    assert response.is_redirect, response.text
    return httpx2.URL(response.headers["location"])


def count_sessions(conn):
    return fetch_scalar(conn, "SELECT count(*) FROM sessions")


def test_verified_email_signs_in_and_redirects_to_requested_page(client_factory):
    client = client_factory()
    assert client.get(authorize_at_provider(client, "Reader@Example.org")).url.path == "/starred"
    assert "reader@example.org" in client.get("/settings/account").text


@pytest.mark.parametrize("verified", [False, "false", None])
def test_unverified_email_is_rejected(client_factory, conn, verified):
    client = client_factory()
    response = client.get(authorize_at_provider(client, verified=verified))
    assert response.status_code == 403
    assert "not verified" in response.text
    assert not count_sessions(conn)


def test_wrong_state_and_different_browser_are_rejected(client_factory, conn):
    client = client_factory()
    other_client = client_factory()
    callback_url = authorize_at_provider(client)
    assert client.get(callback_url.copy_set_param("state", "wrong")).status_code == 403
    assert other_client.get(callback_url.copy_remove_param("state")).status_code == 403
    authorize_at_provider(other_client)
    assert other_client.get(callback_url).status_code == 403
    assert not count_sessions(conn)


def test_authorization_code_is_single_use_and_bound_to_its_attempt(client_factory, conn):
    client = client_factory()
    other_client = client_factory()
    callback_url = authorize_at_provider(client)
    client.get(callback_url)
    assert client.get(callback_url).status_code == 403
    for code in (callback_url.params["code"], authorize_at_provider(client_factory()).params["code"]):
        assert other_client.get(authorize_at_provider(other_client).copy_set_param("code", code)).status_code == 502
    assert count_sessions(conn) == 1


def test_denied_authorization_creates_no_session(client_factory, conn):
    client = client_factory()
    assert client.get(authorize_at_provider(client, action="deny")).status_code == 403
    assert not count_sessions(conn)


@pytest.mark.parametrize("email", ["stranger@example.org", "gone@example.org", "\N{KELVIN SIGN}im@example.org"])
def test_email_without_active_account_is_rejected(client_factory, conn, email):
    create_account(conn, "kim@example.org")
    disable_account(conn, COMMAND_LINE, create_account(conn, "gone@example.org").id)
    client = client_factory()
    assert "no active account" in client.get(authorize_at_provider(client, email)).text
    assert not count_sessions(conn)


def test_unknown_email_gets_reader_account_when_identity_adds_readers_is_set(
    oidc_environment, monkeypatch, database_url, conn
):
    monkeypatch.setenv("DAYBRIEF_IDENTITY_ADDS_READERS", "true")
    with open_client_factory(database_url) as create_client:
        client = create_client()
        assert client.get(authorize_at_provider(client, "new@example.org")).url.path == "/starred"
    assert find_account(conn, "new@example.org").role == "reader"


def test_no_database_connection_is_held_during_provider_requests(client_factory, monkeypatch):
    client = client_factory()
    free_connection_counts = []
    original_send = httpx2.AsyncClient.send

    def record_and_send(*args, **options):
        free_connection_counts.append(client.app.state.pool.semaphore.value)
        return original_send(*args, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", record_and_send)
    client.get(authorize_at_provider(client))
    assert len(free_connection_counts) >= 3
    assert set(free_connection_counts) == {POOL_SIZE}


def test_unreachable_provider_is_reported_and_password_sign_in_remains(oidc_environment, monkeypatch, database_url):
    monkeypatch.setenv("DAYBRIEF_OIDC_ISSUER", f"http://127.0.0.1:{find_free_port()}")
    with open_client_factory(database_url) as create_client:
        assert "provider did not answer" in create_client().get("/sign-in/oidc").text
        assert create_client().get_page("/sign-in").css("input[type=password]")


@pytest.mark.parametrize(("name", "value"), [("ISSUER", "http://localhost.example.org"), ("CLIENT_SECRET", "")])
def test_insecure_or_incomplete_settings_are_rejected(oidc_environment, monkeypatch, name, value):
    monkeypatch.setenv(f"DAYBRIEF_OIDC_{name}", value)
    with pytest.raises(DaybriefError, match=f"DAYBRIEF_OIDC_{name}"):
        AuthenticationSettings.load()


def test_oidc_is_disabled_and_authlib_is_not_imported_by_default(database_url):
    with open_client_factory(database_url) as create_client:
        assert create_client().get("/sign-in/oidc").status_code == 404
        assert "oidc" not in create_client().get("/sign-in").text
    program = "import sys, presentation.app as a; a.create_app(''); sys.exit('authlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
