"""The daily digest end to end, from its due time to the reader's page and mailbox."""

import ssl
from datetime import UTC, date, datetime

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from db.digests.mail_preferences import ALL_WEEKDAYS, set_mail_preferences
from tests.support.digest_harness import DigestHarness, get_lead_ids
from tests.support.mail_server import MailServer
from tests.support.reader_actions import change_preferences, register_first_sign_in
from tests.support.web_client import extract_texts


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_digest_rolls_over_at_midnight_and_is_mailed_over_tls(
    client_factory, conn, session_factory, monkeypatch, tmp_path, security
):
    authority = trustme.CA()
    ssl_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server = MailServer()
    authority.issue_cert("127.0.0.1").configure_cert(ssl_context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    smtp_settings = {"SECURITY": security, "CA_FILE": str(tmp_path / "ca.pem"), "USERNAME": "ada", "PASSWORD": "right"}
    for name, value in (
        server.environment | {f"DAYBRIEF_SMTP_{key}": value for key, value in smtp_settings.items()}
    ).items():
        monkeypatch.setenv(name, value)
    logins = []

    def authenticate(server, session, envelope, mechanism, data):
        logins.append((data.login, data.password, bool(server.transport.get_extra_info("ssl_object"))))
        return AuthResult(success=True)

    harness = DigestHarness(conn, session_factory)
    register_first_sign_in(conn, harness.user_id)
    change_preferences(conn, harness.user_id, hour=0, zone="Asia/Tokyo")
    set_mail_preferences(conn, harness.user_id, True, ALL_WEEKDAYS)
    harness.complete_first_digest()
    client = client_factory(conn, harness.user_id)
    late_article_id = harness.publish_article("Ferry returns")
    midnight = datetime(2026, 3, 2, 15, tzinfo=UTC)

    options = {"tls_context": ssl_context} if security == "starttls" else {"ssl_context": ssl_context}
    with server.serve(**options, auth_require_tls=security == "starttls", authenticator=authenticate):
        assert harness.run_worker(midnight, seconds=-30).day == date(2026, 3, 2)
        assert extract_texts(client.get_page("/"), ".dateline h1") == ["Monday 2 March 2026"]
        assert server.messages == []
        assert get_lead_ids(harness.run_worker(midnight)) == [late_article_id]
    assert extract_texts(client.get_page("/"), ".dateline h1, .story h3") == ["Tuesday 3 March 2026", "Ferry returns"]
    assert [message["Subject"] for message in server.messages] == ["Tuesday’s Daybrief: Ferry returns"]
    assert logins == [(b"ada", b"right", True)]
