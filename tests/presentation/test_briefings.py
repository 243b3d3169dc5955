"""Briefings other than Today: recipients, content visibility and draft review."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

import presentation.tier
from db.connection import fetch_column, fetch_scalar, open_connection
from db.digests.briefings import Briefing, find_briefing_draft, load_recent_briefing_issues, update_briefing_issue
from db.digests.digest_records import DigestSection, DigestSupplement
from db.digests.digests import load_recent_digests
from db.digests.recipients import delete_recipient, list_briefing_recipients
from db.errors import DaybriefError
from db.feeds.feeds import find_feed, list_feeds
from db.queue.heartbeats import WorkerIdentity
from db.queue.jobs import JobType
from db.queue.worker_session import WorkerSession
from db.users.accounts import find_user, set_user_role
from db.users.api_tokens import insert_api_token
from db.users.watches import list_watches
from presentation.digest.briefing_schedule import compute_next_briefing_time
from presentation.services.accounts.user_accounts import change_account_name
from presentation.services.briefings.briefing_digests import request_briefing_digest
from presentation.services.briefings.briefings import BriefingChanges, change_briefing, change_briefing_link
from presentation.services.briefings.recipients import RecipientChanges, change_recipients, parse_email_list
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.factories import create_test_article, create_test_feed, create_test_user
from tests.support.feed_actions import change_feed, move_feeds_to_folder
from tests.support.processes import wait_until
from tests.support.reader_actions import change_phrase_choice, request_digest_rebuild
from tests.support.web_client import TEST_PASSWORD, extract_texts

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:aiosmtpd")

TEAM_EMAILS = [f"colleague{index:02}@example.org" for index in range(12)]


@pytest.fixture
def editor(conn):
    user_id = create_test_user(conn, "editor@example.org", role="operator")
    change_account_name(conn, user_id, "The Desk")
    return find_user(conn, user_id)


@pytest.fixture
def feed_id(conn):
    return create_test_feed(conn, "Herald", folder="Press")


@pytest.fixture
def briefing(conn, editor, feed_id):
    return create_test_briefing(conn, editor.id, name="Morning press", folders=["Press"])


@pytest.fixture
def issue_factory(conn, editor, briefing, feed_id, delivery_runner):
    """Returns a function that publishes `titles`, requests a digest, and returns the latest sent digest or None."""

    def create_issue(*titles):
        for title in titles:
            create_test_article(conn, feed_id, title)
        request_briefing_digest(conn, editor, briefing.id)
        delivery_runner()
        return next((issue.digest for issue in load_recent_briefing_issues(conn, briefing.id, 1)), None)

    return create_issue


def add_recipients(conn, user, briefing, raw_emails):
    return change_recipients(conn, user, briefing.id, RecipientChanges(added_email_lists=[raw_emails]))


def list_headlines(digest):
    return sorted(story.headline for story in digest.stories)


def test_each_recipient_gets_own_mail_and_unsubscribed_recipient_cannot_be_added_again(
    conn, editor, briefing, issue_factory, mail_server, client_factory
):
    add_recipients(conn, editor, briefing, "; ".join(f'"Doe, Jo" <{email}>' for email in TEAM_EMAILS))
    with mail_server.serve():
        issue_factory("Harbour opens")
        messages_by_recipient = {message["To"]: message for message in mail_server.messages}
        assert len(mail_server.raw_messages) == 12
        assert sorted(messages_by_recipient) == TEAM_EMAILS
        assert {message["Subject"] for message in messages_by_recipient.values()} == {"Morning press: Harbour opens"}
        assert len({message["List-Unsubscribe"] for message in messages_by_recipient.values()}) == 12
        first_message = messages_by_recipient[TEAM_EMAILS[0]]
        digest_url = re.search(r"Open this digest: (\S+)", first_message.get_body(["plain"]).get_content())[1]
        assert extract_texts(client_factory().get_page(digest_url), ".story h3") == ["Harbour opens"]

        client_factory().post(first_message["List-Unsubscribe"].strip("<>"))
        [unsubscribed_recipient] = [
            recipient for recipient in list_briefing_recipients(conn, briefing.id) if recipient.has_unsubscribed
        ]
        assert not delete_recipient(conn, briefing.id, unsubscribed_recipient.id)
        assert add_recipients(conn, editor, briefing, TEAM_EMAILS[0].upper()).unsubscribed_emails
        assert list_headlines(issue_factory("Pier closes")) == ["Pier closes"]
        issue_factory()
    assert sorted(message["To"] for message in mail_server.messages[12:]) == TEAM_EMAILS[1:]
    assert client_factory().get(digest_url).status_code == 404


def test_rejected_recipient_does_not_block_other_recipients_or_webhook(
    conn, editor, briefing, issue_factory, mail_server, webhook_site
):
    add_recipients(conn, editor, briefing, " ".join(TEAM_EMAILS))
    change_recipients(conn, editor, briefing.id, RecipientChanges(added_webhook_urls=[f"{webhook_site.base_url}/hook"]))
    mail_server.recipient_replies = {TEAM_EMAILS[0]: "550 No such user", TEAM_EMAILS[1]: "452 Mailbox full"}
    with mail_server.serve():
        issue_factory("Harbour opens")
    assert [recipient.state for recipient in list_briefing_recipients(conn, briefing.id)] == [
        "failed",
        "waiting",
        *["sent"] * 11,
    ]
    assert [story["title"] for story in json.loads(webhook_site.requests[0].body)["stories"]] == ["Harbour opens"]


def test_stalled_mail_does_not_block_other_mail_or_digests(conn, database_url, editor, briefing, feed_id, mail_server):
    def run_worker():
        with open_connection(database_url) as worker_conn:
            presentation.tier.run_jobs(WorkerSession(worker_conn, WorkerIdentity("other", "presentation"), 60))

    add_recipients(conn, editor, briefing, " ".join(TEAM_EMAILS))
    create_test_article(conn, feed_id)
    request_briefing_digest(conn, editor, briefing.id)
    mail_server.recipient_events[TEAM_EMAILS[0]] = threading.Event()
    with mail_server.serve(), ThreadPoolExecutor() as executor:
        worker_future = executor.submit(run_worker)
        try:
            wait_until(lambda: len(mail_server.raw_messages) == 11, timeout_seconds=10)
            request_digest_rebuild(conn, reader_id := create_test_user(conn))
            wait_until(lambda: load_recent_digests(conn, reader_id, 1), timeout_seconds=10)
        finally:
            mail_server.recipient_events[TEAM_EMAILS[0]].set()
        worker_future.result()
    assert sorted(message["To"] for message in mail_server.messages) == TEAM_EMAILS


def test_mail_jobs_with_expired_leases_are_retried(
    conn, editor, briefing, issue_factory, mail_server, session_factory, delivery_runner
):
    add_recipients(conn, editor, briefing, " ".join(TEAM_EMAILS))
    issue_factory("Harbour opens")  # the mail server is down
    conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'mail'")
    assert len(session_factory("presentation").claim_jobs(JobType.MAIL, 3)) == 3
    conn.execute("UPDATE jobs SET leased_until = now() - interval '1 second' WHERE lease_token IS NOT NULL")
    with mail_server.serve():
        delivery_runner()
    assert sorted(message["To"] for message in mail_server.messages) == TEAM_EMAILS


def test_team_briefing_ignores_personal_mutes_and_share_link_hides_private_feeds(
    conn, editor, briefing, issue_factory, feed_id, client_factory
):
    selected_feed_id, unselected_feed_id = (
        create_test_feed(conn, folder="Press", visibility="private", owner_id=editor.id) for _ in range(2)
    )
    change_phrase_choice(conn, editor.id, "gossip", "mute")
    create_test_article(conn, unselected_feed_id, "Hushed before")
    personal_digest = issue_factory("Old gossip")
    assert list_headlines(personal_digest) == ["Hushed before"]

    secret = change_briefing_link(conn, editor, briefing.id, "share", True).share_secret
    change_briefing(conn, editor, briefing.id, BriefingChanges(feeds=[selected_feed_id]))
    create_test_article(
        conn, selected_feed_id, "Named letter", "Summary one. Summary two. Summary three. Four. Five. The full text."
    )
    create_test_article(conn, unselected_feed_id, "Hushed letter")
    create_test_article(
        conn, later_private_feed_id := create_test_feed(conn, folder="Press", owner_id=editor.id), "Hushed later"
    )
    create_test_article(conn, create_test_feed(conn, folder="Sport"), "Another folder")
    team_digest = issue_factory("New gossip")
    change_feed(conn, later_private_feed_id, visibility="private")
    anonymous_client = client_factory()
    page = anonymous_client.get(f"/shared/{secret}/digests/{team_digest.id}")
    assert sorted(extract_texts(page, ".story h3")) == ["Named letter", "New gossip"]
    assert not re.search("Hushed|full text|/articles/|editor@", page.text)
    assert len(anonymous_client.get_page(f"/shared/{secret}").css("main a")) == 1
    assert anonymous_client.get(f"/shared/{secret}/digests/{personal_digest.id}").status_code == 404
    set_user_role(conn, editor.id, "reader")
    assert anonymous_client.get(page.url).status_code == 404
    set_user_role(conn, editor.id, "operator")
    change_briefing_link(conn, editor, briefing.id, "share", False)
    assert anonymous_client.get(page.url).status_code == 404


def test_digest_link_is_accessible_only_to_recipients(conn, editor, briefing, issue_factory, client_factory):
    recipient_client = client_factory(conn, create_test_user(conn, TEAM_EMAILS[0]))
    admin_client = client_factory(conn, create_test_user(conn, role="admin"))
    add_recipients(conn, editor, briefing, TEAM_EMAILS[0])
    digest = issue_factory("Harbour opens")
    path = f"/briefings/{briefing.id}"
    assert extract_texts(recipient_client.get_page(f"/digests/{digest.id}"), ".story h3") == ["Harbour opens"]
    assert extract_texts(recipient_client.get_page("/briefings"), ".choices a") == ["Morning press", "Leave"]
    page_paths = [f"/digests/{digest.id}", *(path + suffix for suffix in ("", "/settings", "/preview", "/draft"))]
    form_paths = [path + suffix for suffix in ("/settings", "/make", "/recipients", "/link", "/draft", "/remove")]
    assert {admin_client.get(page_path).status_code for page_path in page_paths} == {404}
    assert {admin_client.post_form(form_path).status_code for form_path in form_paths} == {404}
    atom_secret = change_briefing_link(conn, editor, briefing.id, "atom", True).atom_secret
    assert "Harbour opens" in client_factory().get(f"/atom/{atom_secret}").text


def test_editor_reviews_and_sends_draft(
    conn, editor, briefing, issue_factory, mail_server, client_factory, delivery_runner
):
    change_briefing(conn, editor, briefing.id, BriefingChanges(reviewed=True))
    add_recipients(conn, editor, briefing, TEAM_EMAILS[0])
    create_test_article(conn, create_test_feed(conn), "Comet passes")
    create_test_article(conn, create_test_feed(conn, visibility="private", owner_id=editor.id), "Comet secrets")
    client = client_factory(conn, editor.id)
    path = f"/briefings/{briefing.id}/draft"

    def click_button(label, **fields):
        form = client.get_page(f"{path}?q=comet").css_first("form.draft")
        [button] = [
            element for element in form.css("button") if label in (element.attributes.get("aria-label"), element.text())
        ]
        client.submit_form(form, action=button.attributes["value"], **fields)

    with mail_server.serve():
        assert issue_factory("Harbour opens", "Pier closes", "Gulls nest") is None
        assert [(message["To"], path in message.get_content()) for message in mail_server.messages] == [
            (editor.email, True)
        ]
        assert "waits for your review" in client.get("/").text
        first, second, third = extract_texts(client.get_page(path), ".row h3")
        assert extract_texts(client.get_page(f"{path}?q=comet"), "#add .choices button") == ["Add"]
        click_button(f"Drop: {first}", introduction="Good <b>morning</b>.")
        click_button(f"Up: {third}")
        click_button("Add: Comet passes")
        note_field_name = client.get_page(path).css_first(".row textarea").attributes["name"]
        click_button("Send it", **{note_field_name: "Mind this one."})
        delivery_runner()
    [sent_issue] = load_recent_briefing_issues(conn, briefing.id, 1)
    assert [story.headline for story in sent_issue.digest.stories] == [third, second, "Comet passes"]
    page = LexborHTMLParser(mail_server.messages[1].get_body(["html"]).get_content())
    assert extract_texts(page, "p.w") == ["From The DeskGood <b>morning</b>.", "From The DeskMind this one."]


def test_pending_draft_blocks_new_digests_and_is_sent_at_its_deadline(
    conn, editor, briefing, issue_factory, delivery_runner
):
    change_briefing(conn, editor, briefing.id, BriefingChanges(reviewed=True, review_minutes=30))
    issue_factory("Harbour opens")
    send_at = find_briefing_draft(conn, briefing.id).send_at
    assert fetch_column(conn, "SELECT not_before FROM jobs WHERE job_type = 'briefing'") == [send_at]
    with pytest.raises(DaybriefError, match="draft is waiting"):
        issue_factory()
    conn.execute("UPDATE digests SET send_at = now(); UPDATE jobs SET not_before = now() WHERE job_type = 'briefing'")
    delivery_runner()
    assert [list_headlines(issue.digest) for issue in load_recent_briefing_issues(conn, briefing.id, 9)] == [
        ["Harbour opens"]
    ]
    due_at = fetch_scalar(conn, "SELECT not_before FROM jobs WHERE job_type = 'briefing'")
    assert due_at == compute_next_briefing_time(briefing, datetime.now(UTC))


def test_weekly_briefing_selects_last_weeks_articles_by_category_and_includes_watches(
    conn, editor, briefing, issue_factory, feed_id
):
    watch = create_test_watch(conn, editor.id, name="Acme", in_today=False)
    now = datetime.now(UTC)
    change_briefing(
        conn,
        editor,
        briefing.id,
        BriefingChanges(weekdays=[now.isoweekday()], hours=[now.hour], categories=["science"], watches=[watch.id]),
    )
    for title, days in (("Comet", 6), ("Eclipse", 8)):
        create_test_article(conn, feed_id, title, category="science", at=now - timedelta(days=days))
    digest = issue_factory("Acme sinks")
    assert list_headlines(digest) == ["Comet"]
    assert [match.article.title for match in digest.watches[0].matches] == ["Acme sinks"]
    assert load_recent_digests(conn, editor.id, 1)[0].watches == []


@given(
    st.lists(st.integers(1, 7), min_size=1),
    st.lists(st.integers(0, 23), min_size=1, max_size=4),
    st.sampled_from(["UTC", "Europe/Berlin", "Pacific/Auckland"]),
    st.integers(0, 600_000),
)
def test_next_briefing_time_matches_configured_weekdays_and_hours(weekdays, hours, zone, minutes):
    start_time = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    due_at = compute_next_briefing_time(Briefing(weekdays=weekdays, hours=hours, zone=zone), start_time)
    local_time = due_at.astimezone(ZoneInfo(zone))
    assert start_time < due_at <= start_time + timedelta(days=7, hours=1)
    assert local_time.isoweekday() in weekdays
    assert local_time.hour in hours or (local_time.hour == 3 and 2 in hours)  # a DST transition skips 02:00


@pytest.mark.parametrize(
    "raw_input",
    [
        "a@example.org, b@example.org",
        "\ufeffName\tMail\r\nAda\ta@example.org\r\nBo\tb@example.org\r\n",
        "O'Neil, Ada <a@example.org>; 'b@example.org'; mailto:b@example.org.",
    ],
)
def test_parse_email_list_accepts_common_pasted_formats(raw_input):
    assert parse_email_list(raw_input) == ["a@example.org", "b@example.org"]


def test_api_enforces_briefing_limits_and_roles(conn, editor, client_factory):
    def create_api_client(user_id):
        return client_factory(headers={"Authorization": f"Bearer {insert_api_token(conn, user_id, 'A script')}"})

    reader = create_api_client(create_test_user(conn, TEAM_EMAILS[0]))
    operator = create_api_client(editor.id)
    path = "/api/v1/briefings"
    personal_path, team_path = (
        f"{path}/{client.post(path, json={'name': 'Press'}).json()['id']}" for client in (reader, operator)
    )
    recipients = reader.post(f"{personal_path}/recipients", json={"addresses": TEAM_EMAILS[:1]}).json()
    assert recipients[0]["email"] == TEAM_EMAILS[0]
    too_many_emails = [f"{index}@example.org" for index in range(501)]
    assert reader.patch(team_path, json={"length": 5}).status_code == 404
    assert reader.post(f"{personal_path}/recipients", json={"addresses": TEAM_EMAILS}).status_code == 403
    for response, expected_detail in [
        (operator.post(f"{team_path}/recipients", json={"addresses": too_many_emails}), "500"),
        (operator.patch(team_path, json={"hours": [1, 2, 3, 4, 5]}), "1 to 4 hours"),
        (operator.patch(team_path, json={"folders": ["Nowhere"]}), "no folder"),
        (operator.patch(team_path, json={"feeds": [99]}), "does not exist"),
    ]:
        assert response.status_code == 400
        assert expected_detail in response.json()["detail"]


def test_invitation_and_password_reset_links_are_mailed(conn, mail_server, client_factory, delivery_runner):
    def receive_link():
        delivery_runner()
        return re.search(r"http\S+/join/\S+", mail_server.messages[-1].get_content())[0]

    with mail_server.serve():
        client_factory(conn, create_test_user(conn, role="admin")).post_form("/admin/people", email=TEAM_EMAILS[0])
        assert client_factory().post_form(receive_link(), password=TEST_PASSWORD).url.path.startswith("/welcome")
        toast_texts = [
            extract_texts(client_factory().post_form("/reset", email=email), "#toast span") for email in TEAM_EMAILS[:2]
        ]
        assert toast_texts[0] == toast_texts[1]
        assert client_factory().post_form(receive_link(), password=f"other {TEST_PASSWORD}").url.path == "/"
    assert [message["To"] for message in mail_server.messages] == [TEAM_EMAILS[0]] * 2
    assert fetch_column(conn, "SELECT link FROM deliveries") == [None, None]


def test_cli_manages_briefings_and_watches(conn, editor, feed_id, cli):
    create_test_article(conn, feed_id, "Acme sinks")
    cli("watches", "set", editor.email, "Acme", "--match-case")
    cli("briefings", "set", editor.email, "Press", "--folder", "Press", "--watch", "1", "--hour", "6", "--hour", "18")
    cli("briefings", "recipients", editor.email, "press", "--add", ", ".join(TEAM_EMAILS[:2]))
    [briefing_record] = map(json.loads, cli("briefings", "list", editor.email, "--json").stdout.splitlines())
    assert (briefing_record["hours"], briefing_record["recipients"]) == ([6, 18], TEAM_EMAILS[:2])
    assert "## Watching Acme" in cli("briefings", "preview", editor.email, "Press").stdout


def test_folder_rename_updates_briefings_and_watches(conn, editor, briefing, feed_id, issue_factory):
    create_test_watch(conn, editor.id, name="Harbour", folders=["Press"])
    move_feeds_to_folder(conn, list_feeds(conn, None), "Papers", None)
    assert list_headlines(issue_factory("Harbour opens")) == ["Harbour opens"]
    assert list_watches(conn, editor.id)[0].folders == ["Papers"]
    create_test_feed(conn, folder="Papers / Local")
    move_feeds_to_folder(conn, [find_feed(conn, feed_id, None)], "Dailies", None)
    assert sorted(list_watches(conn, editor.id)[0].folders) == ["Dailies", "Papers"]


def test_draft_page_shows_supplement_and_warns_when_mail_is_not_configured(
    conn, editor, briefing, issue_factory, client_factory
):
    watch = create_test_watch(conn, editor.id, name="Harbour")
    change_briefing(conn, editor, briefing.id, BriefingChanges(reviewed=True, watches=[watch.id]))
    add_recipients(conn, editor, briefing, TEAM_EMAILS[0])
    issue_factory("Harbour opens")
    draft = find_briefing_draft(conn, briefing.id)
    [story] = draft.digest.stories
    section = DigestSection("Top stories", [replace(story, addition=DigestSupplement(story.lead, "It cost millions."))])
    update_briefing_issue(conn, replace(draft, digest=replace(draft.digest, sections=[section])))
    page = client_factory(conn, editor.id).get_page(f"/briefings/{briefing.id}/draft")
    assert "Herald adds: It cost millions." in extract_texts(page, ".summary")
    assert "Watching Harbour" in extract_texts(page, "h2")
    assert extract_texts(page, ".note")[0].endswith("nobody gets it by mail.")
