"""Digest mail: message format, SMTP delivery, retries and unsubscribing."""

import ssl
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from email import message_from_bytes, policy
from email.headerregistry import Address
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from db.connection import fetch_scalar
from db.digests.deliveries import find_latest_mail_delivery, list_failed_mail_deliveries
from db.digests.digest_records import Digest, DigestArticle, DigestSection, DigestStory, DigestWatchMatch, WatchReport
from db.digests.mail_preferences import ALL_WEEKDAYS, enqueue_digest_mail, load_mail_preferences
from db.errors import DaybriefError
from db.users.accounts import disable_user, find_user
from presentation.delivery.mail.mail_job import MAIL_JOB_HANDLER
from presentation.delivery.mail.message_builder import build_digest_message, build_digest_subject
from presentation.delivery.mail.settings import MailSettings
from presentation.digest.view_builder import build_digest_view
from presentation.i18n.messages import Message, MessageCode, create_literal_message, render_message
from presentation.services.reading.preferences import MAX_TEST_DELIVERIES_PER_HOUR
from presentation.web.rendering import page_templates
from tests.support.factories import create_test_article, create_test_digest, create_test_feed, create_test_user
from tests.support.reader_actions import (
    change_mail_preferences,
    change_phrase_choice,
    send_test_mail,
)
from tests.support.web_client import open_client_factory

MONDAY = date(2027, 1, 4)
NOW = datetime(2027, 1, 4, 7, tzinfo=UTC)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:aiosmtpd")


@pytest.fixture
def mail_runner(conn, session_factory):
    """Returns a function that makes every queued mail job due and attempts it once."""

    def run_mail_jobs():
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'mail'")
        session_factory("presentation").drain_queue(MAIL_JOB_HANDLER)

    return run_mail_jobs


def create_subscriber(conn, email=None, weekdays=ALL_WEEKDAYS):
    user_id = create_test_user(conn, email)
    change_mail_preferences(conn, user_id, True, weekdays)
    return user_id


def enqueue_test_digest(
    conn, user_id, title="Harbour opens", day=MONDAY, url="https://paper.invalid/a?b=1&c=2", **digest_options
):
    article_id = create_test_article(
        conn, create_test_feed(conn, "The <Herald>"), title, "It is open. Ships came.", url=url
    )
    digest_id = create_test_digest(conn, user_id, [article_id], day=day, **digest_options)
    enqueue_digest_mail(conn, user_id, digest_id, day)
    return digest_id


def test_digest_is_delivered_once_as_html_and_text(conn, mail_server, mail_runner, monkeypatch):
    public_url = "https://a-long-name-for-the-daybrief-of-one-household.example.org"
    monkeypatch.setenv("DAYBRIEF_PUBLIC_URL", public_url)
    user_id = create_subscriber(conn, "ada@example.org")
    digest_id = enqueue_test_digest(conn, user_id, watches=[WatchReport("Norrow", [])], notice="Two feeds are failing.")
    with mail_server.serve():
        mail_runner()
        enqueue_digest_mail(conn, user_id, digest_id, MONDAY)
        mail_runner()
    (message,) = mail_server.messages
    assert (message["From"], message["To"]) == ("Daybrief <news@example.org>", "ada@example.org")
    assert message["Subject"] == "Monday’s Daybrief: Harbour opens"
    assert f"\r\nList-Unsubscribe: <{public_url}/unsubscribe/".encode() in mail_server.raw_messages[0]
    assert mail_server.raw_messages[0].isascii()
    assert message["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    page = LexborHTMLParser(message.get_body(["html"]).get_content())
    text = message.get_body(["plain"]).get_content()
    assert page.css_first("h3 a").attributes["href"] == "https://paper.invalid/a?b=1&c=2"
    assert "https://paper.invalid/a?b=1&c=2" in text
    assert not page.css("img, link, script")
    for expected_text in (
        "It is open. Ships came.",
        "The <Herald>",
        "No new article mentions Norrow.",
        "Two feeds are failing.",
    ):
        assert expected_text in page.text()
        assert expected_text in text
    assert find_latest_mail_delivery(conn, user_id).state == "sent"


def test_headline_cannot_inject_headers_or_markup(conn, mail_server, mail_runner):
    title = "<img src=x>\r\nBcc: eve@example.org =?utf-8?q?=0AX-Evil:_1?= " + "שלום " * 80
    enqueue_test_digest(conn, create_subscriber(conn), title, url="javascript:alert(1)")
    with mail_server.serve():
        mail_runner()
    (message,) = mail_server.messages
    assert "Bcc" not in message
    assert "X-Evil" not in message
    assert len(message["Subject"]) <= 120
    page = LexborHTMLParser(message.get_body(["html"]).get_content())
    assert not page.css("img")
    assert page.css_first("h3 a").attributes["href"] == "http://127.0.0.1:8000/articles/1"


def test_mail_is_retried_with_same_message_id_until_server_accepts_it(conn, mail_server, mail_runner):
    enqueue_test_digest(conn, create_subscriber(conn))
    for _ in range(8):
        mail_runner()
    (failure,) = list_failed_mail_deliveries(conn)
    assert failure.attempts == 8
    assert "could not be reached" in render_message(failure.error)
    assert failure.retry_at == fetch_scalar(conn, "SELECT not_before FROM jobs WHERE job_type = 'mail'")
    assert failure.retry_at > datetime.now(UTC) + timedelta(minutes=29)
    with mail_server.serve():
        mail_server.data_reply = "451 Try later"
        mail_runner()
        mail_server.data_reply = "250 OK"
        mail_runner()
        mail_runner()
    deferred_message, accepted_message = mail_server.messages
    assert deferred_message["Message-ID"] == accepted_message["Message-ID"] == f"<{failure.message_id}@example.org>"
    assert list_failed_mail_deliveries(conn) == []


def test_catch_up_digest_supersedes_pending_mail(conn, mail_server, mail_runner):
    user_id = create_subscriber(conn)
    enqueue_test_digest(conn, user_id, "Old news")
    mail_runner()
    enqueue_test_digest(conn, user_id, "Since then", day=MONDAY + timedelta(days=3), digest_type="catch-up")
    with mail_server.serve():
        mail_runner()
    assert [message["Subject"] for message in mail_server.messages] == ["While Daybrief was away: Since then"]


def test_stale_mail_fails_permanently_and_is_listed_as_failed(conn, mail_server, mail_runner):
    enqueue_test_digest(conn, create_subscriber(conn))
    conn.execute("UPDATE deliveries SET created_at = now() - interval '1 day'")
    with mail_server.serve():
        mail_runner()
    assert mail_server.raw_messages == []
    assert [(failure.state, failure.retry_at) for failure in list_failed_mail_deliveries(conn)] == [("failed", None)]


def test_only_selected_weekdays_are_mailed_or_caught_up(conn, mail_server, mail_runner):
    user_id = create_subscriber(conn, weekdays=[2, 5])
    with mail_server.serve():
        for days in (0, 1, 2, 5):
            enqueue_test_digest(conn, user_id, f"Day {days}", day=MONDAY + timedelta(days=days))
            mail_runner()
    assert [message["Subject"][-5:] for message in mail_server.messages] == ["Day 1", "Day 5"]
    with pytest.raises(DaybriefError, match="at least one day"):
        change_mail_preferences(conn, user_id, True, [])


def test_changes_after_enqueueing_apply_at_send_time(conn, mail_server, mail_runner):
    disabled_id, unsubscribed_id, deleted_id, muting_id = user_ids = [create_subscriber(conn) for _ in range(4)]
    for user_id in [*user_ids, create_test_user(conn)]:
        enqueue_test_digest(conn, user_id)
    disable_user(conn, disabled_id)
    change_mail_preferences(conn, unsubscribed_id, False, [1])
    conn.execute("DELETE FROM users WHERE id = %s", [deleted_id])
    change_phrase_choice(conn, muting_id, "harbour", "mute")
    with mail_server.serve():
        mail_runner()
    (message,) = mail_server.messages
    assert message["To"] == find_user(conn, muting_id).email
    assert b"Harbour" not in mail_server.raw_messages[0]
    assert fetch_scalar(conn, "SELECT count(*) FROM jobs WHERE job_type = 'mail'") == 0


def test_rejected_recipient_does_not_block_others(conn, mail_server, mail_runner, client_factory):
    mail_server.recipient_replies = {"gone@example.org": "550 No such user", "full@example.org": "452 Mailbox full"}
    for email in (*mail_server.recipient_replies, "ada@example.org", "zoë@example.org"):
        enqueue_test_digest(conn, create_subscriber(conn, email))
    with mail_server.serve(enable_SMTPUTF8=False):
        mail_runner()
    assert [message["To"] for message in mail_server.messages] == ["ada@example.org"]
    states = {failure.email: failure.state for failure in list_failed_mail_deliveries(conn)}
    assert states == {"gone@example.org": "failed", "full@example.org": "waiting", "zoë@example.org": "failed"}
    admin_client = client_factory(conn, create_test_user(conn, "root@example.org", role="admin"))
    assert "The mail server refused the address: 550 No such user" in admin_client.get("/admin/queues").text


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (Message(MessageCode.ADDRESS_REJECTED, {"reply": "550"}), "The mail server refused the address: 550"),
        (Message(MessageCode.MESSAGE_REJECTED, {"reply": "554"}), "The mail server refused the message: 554"),
        (create_literal_message("smtp.example.org:587 refused the password."), "An admin can see why."),
    ],
)
def test_reader_sees_only_rejections_among_mail_errors(error, expected):
    macros = page_templates.get_template("macros.html").make_module({"user": {"role": "reader"}})
    assert f"Not delivered. {expected}<" in macros.render_delivery_status("failed", error, is_mail=True)


def test_digest_to_non_ascii_email_is_delivered_with_smtputf8(conn, mail_server, mail_runner):
    user_id = create_subscriber(conn, "zoë@example.org")
    enqueue_test_digest(conn, user_id)
    with mail_server.serve(enable_SMTPUTF8=True):
        mail_runner()
    (raw_message,) = mail_server.raw_messages
    assert "To: zoë@example.org".encode() in raw_message.splitlines()
    (message,) = mail_server.messages
    assert message["Subject"] == "Monday’s Daybrief: Harbour opens"
    assert "It is open. Ships came." in message.get_body(["plain"]).get_content()
    assert find_latest_mail_delivery(conn, user_id).state == "sent"


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_certificates_and_passwords_are_verified(conn, mail_server, mail_runner, monkeypatch, tmp_path, security):
    authority = trustme.CA()
    ssl_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    user_id = create_test_user(conn)
    authority.issue_cert("127.0.0.1").configure_cert(ssl_context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def send_with_settings(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"DAYBRIEF_SMTP_{name}", value)
        send_test_mail(conn, user_id)
        mail_runner()
        return find_latest_mail_delivery(conn, user_id)

    with mail_server.serve(
        **{"tls_context" if security == "starttls" else "ssl_context": ssl_context},
        auth_require_tls=False,
        authenticator=lambda *args: AuthResult(success=args[-1].password == b"right", handled=False),
    ):
        assert "cannot be trusted" in render_message(
            send_with_settings(SECURITY=security, USERNAME="ada", PASSWORD="wrong").error
        )
        assert "refused the password" in render_message(send_with_settings(CA_FILE=str(tmp_path / "ca.pem")).error)
        assert send_with_settings(PASSWORD="right").state == "sent"
    assert [message["Subject"] for message in mail_server.messages] == ["A test mail from Daybrief"]
    assert list_failed_mail_deliveries(conn) == []


def test_starttls_is_required_by_default(conn, mail_server, mail_runner, monkeypatch):
    monkeypatch.delenv("DAYBRIEF_SMTP_SECURITY")
    enqueue_test_digest(conn, create_subscriber(conn))
    with mail_server.serve():
        mail_runner()
    assert mail_server.raw_messages == []
    assert "STARTTLS" in render_message(list_failed_mail_deliveries(conn)[0].error)


def test_test_mails_are_rate_limited_and_report_missing_smtp_host(conn, mail_runner):
    user_id = create_test_user(conn)
    for _ in range(MAX_TEST_DELIVERIES_PER_HOUR):
        send_test_mail(conn, user_id)
    with pytest.raises(DaybriefError, match="Try again later"):
        send_test_mail(conn, user_id)
    mail_runner()
    assert find_latest_mail_delivery(conn, user_id).state == "failed"
    assert "DAYBRIEF_SMTP_HOST" in render_message(find_latest_mail_delivery(conn, user_id).error)
    assert not load_mail_preferences(conn, user_id).enabled


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"MAIL_FROM": ""}, "MAIL_FROM"),
        ({"SMTP_HOST": "smtp.example.org:587"}, "SMTP_PORT"),
        ({"SMTP_HOST": "smtp..example.org"}, "SMTP_HOST"),
        ({"SMTP_USERNAME": "ada"}, "go together"),
        ({"SMTP_HOST": "smtp.example.org", "SMTP_USERNAME": "ada", "SMTP_PASSWORD": "hunter2"}, "unencrypted"),
    ],
)
def test_invalid_setting_is_named_in_error(mail_server, monkeypatch, variables, expected_message):
    for name, value in variables.items():
        monkeypatch.setenv(f"DAYBRIEF_{name}", value)
    with pytest.raises(DaybriefError, match=expected_message) as error:
        MailSettings.load()
    assert "hunter2" not in str(error.value)


def test_one_click_post_unsubscribes_and_get_requests_do_not(conn, database_url, mail_server, mail_runner):
    user_id = create_subscriber(conn)
    enqueue_test_digest(conn, user_id)
    with mail_server.serve():
        mail_runner()
    (message,) = mail_server.messages
    links = [
        anchor.attributes["href"] for anchor in LexborHTMLParser(message.get_body(["html"]).get_content()).css("a")
    ]
    unsubscribe_url = message["List-Unsubscribe"].strip("<>")
    with open_client_factory(database_url) as create_client:
        for link in links:
            if link.startswith("http://127.0.0.1"):
                create_client().get(link)
        assert unsubscribe_url in links
        assert load_mail_preferences(conn, user_id).enabled
        assert create_client().post(unsubscribe_url + "x").status_code == 404
        response = create_client().post(unsubscribe_url, data={"List-Unsubscribe": "One-Click"}, follow_redirects=False)
    assert response.status_code == 200
    assert "unsubscribed" in response.text
    assert not load_mail_preferences(conn, user_id).enabled


def build_long_digest(story_count, watch_count, match_count):
    def build_article(index):
        return DigestArticle(
            index, f"https://paper.invalid/{'long-' * 20}{index}", f"Ferry {index}", "Herald", 1, NOW, "ru", None
        )

    reason = Message(MessageCode.NEW_IN_FEEDS)
    section = DigestSection(
        "World",
        [
            DigestStory(index, [build_article(index)], ["Паром вернулся. " * 12] * 5, reason)
            for index in range(story_count)
        ],
    )
    matches = [DigestWatchMatch(index, build_article(index), "The ferry sailed. " * 9) for index in range(match_count)]
    watches = [WatchReport(f"Watch {index}", matches) for index in range(watch_count)]
    return build_digest_view(Digest(7, 1, MONDAY, "daily", NOW, [section], watches))


def serialize_and_parse_digest(digest):
    delivery = SimpleNamespace(
        unsubscribe_secret="secret", email="a@example.org", created_at=NOW, message_id="1", is_to_owner=True
    )
    raw_message = build_digest_message(
        delivery, digest, Address("", "news", "example.org"), "https://news.example.org"
    ).as_bytes()
    return raw_message, message_from_bytes(raw_message, policy=policy.default)


@pytest.mark.parametrize(
    ("sizes", "link_text"),
    [((3, 1, 100), "and 90\xa0more"), ((50, 0, 0), "Read the rest"), ((3, 40, 20), "Read the rest")],
)
def test_long_mail_stays_under_gmail_size_limit_and_links_to_full_digest(sizes, link_text):
    raw_message, message = serialize_and_parse_digest(build_long_digest(*sizes))
    links = LexborHTMLParser(message.get_body(["html"]).get_content()).css("a")
    assert len(raw_message) < 102_000
    assert links[-1].text() == "Unsubscribe"
    [digest_url] = [link.attributes["href"] for link in links if link.text().startswith(link_text)]
    assert digest_url.startswith("https://news.example.org/digests/7")


@given(st.lists(st.sampled_from(["‘Ferry’", "crews", "“strike”", "a", "Паром", "won’t", "harbourmasters"]), min_size=1))
def test_subject_round_trips_through_serialization(words):
    digest = build_long_digest(1, 0, 0)
    digest.stories[0].articles[0] = replace(digest.stories[0].lead, title=" ".join(words))
    assert serialize_and_parse_digest(digest)[1]["Subject"] == build_digest_subject(digest)
