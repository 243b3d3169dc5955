"""Immediate watch alerts by mail and by webhook."""

import csv
import hmac
import json
from datetime import UTC, datetime, timedelta
from email.header import decode_header, make_header
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crawler.tier
import ir.tier
import preprocess.tier
import presentation.delivery.alert_job
from db.connection import fetch_column, fetch_scalar
from db.digests.alerts import list_pending_alerts
from db.digests.deliveries import list_watch_deliveries
from db.feeds.alert_candidates import copy_alert_states, record_alert_candidates, record_relisted_alert_candidates
from db.queue.jobs import JobType, Priority, enqueue_jobs
from db.users.accounts import disable_user
from db.users.api_tokens import insert_api_token
from db.users.readers import ReaderPreferences, set_feed_choice
from db.users.watches import delete_watch
from presentation.delivery.alert_job import compute_quiet_hours_end
from tests.support.briefing_factories import create_test_watch
from tests.support.factories import (
    create_test_article,
    create_test_feed,
    create_test_item,
    create_test_user,
    get_article_story_id,
)
from tests.support.feed_actions import add_feed
from tests.support.mock_sites import MockResponse, build_rss_feed, generate_article_text
from tests.support.reader_actions import change_phrase_choice, change_preferences
from tests.support.web_client import extract_texts

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:aiosmtpd")


@pytest.fixture
def user_id(conn):
    return create_test_user(conn, "ada@example.org")


@pytest.fixture
def watch_factory(conn, user_id, webhook_site):
    def create_watch(name="Acme", format_name=None, path="/hook", **settings):
        url = webhook_site.base_url + path
        return create_test_watch(conn, user_id, name=name, webhook_url=url, webhook_format=format_name, **settings)

    return create_watch


@pytest.fixture
def article_factory(conn):
    """Returns a function that inserts an article and records it as an alert candidate, as the ir tier does."""
    default_feed_id = create_test_feed(conn, "Herald", folder="Business / Shipping")

    def create_article(*args, feed_id=default_feed_id, **kwargs):
        article_id = create_test_article(conn, feed_id, *args, **kwargs)
        record_alert_candidates(conn, [article_id])
        return article_id

    return create_article


def list_alerted_titles(site):
    """Returns the article titles in each request that `site` received at /hook."""
    return [
        [article["title"] for article in json.loads(request.body)["articles"]]
        for request in site.list_requests("/hook")
    ]


def test_each_development_alerts_once_and_backfill_or_reprocessing_never_alerts(
    conn, session_factory, watch_factory, webhook_site, mail_server, delivery_runner, monkeypatch
):
    def publish_and_process(*titles):
        for title in titles:
            webhook_site.publish_article(
                title,
                f"{title}, police said.\n{generate_article_text('Acme plant fire')}\n{generate_article_text(title, 9)}",
            )
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'poll'")
        for name, tier in (("crawler", crawler.tier), ("preprocess", preprocess.tier), ("ir", ir.tier)):
            tier.run_jobs(session_factory(name))
        delivery_runner()

    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0")
    watch = watch_factory(alert_by_mail=True)
    add_feed(conn, webhook_site.feed_url, priority=Priority.BACKFILL)
    with mail_server.serve():
        publish_and_process("Acme opens a shop")
        publish_and_process("Three injured in Acme plant fire")
        publish_and_process("Two dead in Acme plant fire")
        enqueue_jobs(
            conn, JobType.PREPROCESS, fetch_column(conn, "SELECT id FROM articles"), priority=Priority.REPROCESS
        )
        publish_and_process()
    titles = ["Three injured in Acme plant fire", "Two dead in Acme plant fire"]
    assert list_alerted_titles(webhook_site) == [titles[:1], titles[1:]]
    assert [message["Subject"] for message in mail_server.messages] == [f"Acme: {title}" for title in titles]
    request = webhook_site.list_requests("/hook")[0]
    signature = hmac.new(watch.webhook["secret"].encode(), request.body, "sha256").hexdigest()
    assert request.headers["Daybrief-Signature"] == f"sha256={signature}"


def test_polled_article_alerts_once_when_followed_feeds_list_it_after_muted_feed(
    conn, session_factory, user_id, watch_factory, webhook_site, delivery_runner, monkeypatch
):
    def poll_and_list_alerts():
        conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'poll'")
        for name, tier in (("crawler", crawler.tier), ("preprocess", preprocess.tier), ("ir", ir.tier)):
            tier.run_jobs(session_factory(name))
        delivery_runner()
        return list_alerted_titles(webhook_site)

    def add_listing(path):
        items = []
        webhook_site.routes[path] = lambda request: build_rss_feed(*items, title=path)
        add_feed(conn, webhook_site.base_url + path)
        return items

    monkeypatch.setenv("DAYBRIEF_HOST_DELAY", "0")
    watch_factory()
    add_feed(conn, webhook_site.feed_url)
    set_feed_choice(conn, user_id, fetch_scalar(conn, "SELECT id FROM feeds"), "mute")
    followed_listings = [add_listing("/first.xml"), add_listing("/second.xml")]
    poll_and_list_alerts()
    last_week = datetime.now(UTC) - timedelta(days=7)
    webhook_site.publish_article("Acme sinks", generate_article_text("Acme sinks"), published=last_week)
    assert poll_and_list_alerts() == []
    add_listing("/backfill.xml").extend(webhook_site.items)
    assert poll_and_list_alerts() == []
    for items in followed_listings:
        items.extend(webhook_site.items)
        assert poll_and_list_alerts() == [["Acme sinks"]]


def test_burst_is_one_alert_without_reprints_or_hidden_articles(
    conn, user_id, watch_factory, article_factory, webhook_site, delivery_runner
):
    watch_factory()
    change_phrase_choice(conn, user_id, "gossip", "mute")
    article_factory("Markets", "Shares fell. Acme was among them.")
    first_article_id = article_factory("Acme sinks")
    article_factory("Acme sinks, again", story=get_article_story_id(conn, first_article_id), reprint=True)
    article_factory("Acme gossip")
    article_factory(
        "Acme in secret", feed_id=create_test_feed(conn, visibility="private", owner_id=create_test_user(conn))
    )
    article_factory("Acme long ago", is_backfill=True)
    delivery_runner()
    article_factory("Acme sinks, once more", story=get_article_story_id(conn, first_article_id), reprint=True)
    record_alert_candidates(conn, [first_article_id])
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks", "Markets"]]


def test_alert_depends_on_arrival_time_and_not_on_publication_date(
    watch_factory, article_factory, webhook_site, delivery_runner
):
    watch_factory()
    last_week = datetime.now(UTC) - timedelta(days=7)
    article_factory("Acme arrives late", published=last_week)
    article_factory("Acme is backfill", published=last_week, is_backfill=True)
    article_factory("Acme is edited", published=last_week, first_seen=last_week)
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme arrives late"]]


@pytest.fixture
def muted_feed_id(conn, user_id):
    set_feed_choice(conn, user_id, feed_id := create_test_feed(conn), "mute")
    return feed_id


def relist_article(conn, article_id):
    create_test_item(conn, create_test_feed(conn), article_id)
    record_relisted_alert_candidates(conn, [article_id])


def test_article_of_muted_feed_alerts_once_when_followed_feeds_list_it(
    conn, watch_factory, article_factory, muted_feed_id, webhook_site, delivery_runner
):
    watch_factory()
    article_id = article_factory("Acme sinks", feed_id=muted_feed_id)
    delivery_runner()
    assert list_alerted_titles(webhook_site) == []
    for _ in range(2):
        relist_article(conn, article_id)
        delivery_runner()
        assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


def test_article_relisted_during_its_evaluation_still_alerts(
    conn, watch_factory, article_factory, muted_feed_id, webhook_site, delivery_runner, monkeypatch
):
    watch_factory()
    article_id = article_factory("Acme sinks", feed_id=muted_feed_id)
    build_alerts = presentation.delivery.alert_job._build_alerts

    def relist_after_evaluation(*args):
        monkeypatch.setattr(presentation.delivery.alert_job, "_build_alerts", build_alerts)
        yield from build_alerts(*args)
        relist_article(conn, article_id)

    monkeypatch.setattr(presentation.delivery.alert_job, "_build_alerts", relist_after_evaluation)
    delivery_runner()
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


def test_unanalysed_article_of_imported_feed_alerts_when_another_feed_lists_it(
    conn, session_factory, watch_factory, muted_feed_id, webhook_site, delivery_runner
):
    watch_factory()
    article_id = create_test_article(conn, muted_feed_id, "Acme sinks")
    conn.execute("DELETE FROM analyses")
    enqueue_jobs(conn, JobType.PREPROCESS, [article_id], priority=Priority.BACKFILL)
    relist_article(conn, article_id)
    preprocess.tier.run_jobs(session_factory("preprocess"))
    ir.tier.run_jobs(session_factory("ir"))
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


def test_copy_of_notified_article_does_not_alert(conn, watch_factory, article_factory, webhook_site, delivery_runner):
    watch_factory()
    article_id = article_factory("Acme sinks")
    delivery_runner()
    copy_id = create_test_article(conn, create_test_feed(conn), "Acme sinks")
    copy_alert_states(conn, article_id, copy_id)
    record_alert_candidates(conn, [copy_id])
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"Apple sues", "The apple juice", "Apple pie", "Die Apples"}),
        ({"match_case": True}, {"Apple sues", "Apple pie", "Die Apples"}),
        ({"requires": ["court", "sue"]}, {"Apple sues"}),
        ({"exclusions": ["pie", "juice"]}, {"Apple sues", "Die Apples"}),
        ({"folders": ["Business"]}, {"Apple sues", "The apple juice", "Die Apples"}),
    ],
)
def test_alerts_digest_and_watch_page_match_same_articles(
    conn, user_id, watch_factory, article_factory, webhook_site, delivery_runner, client_factory, settings, expected
):
    watch = watch_factory("Apple", **settings)
    article_factory("Apple sues")
    article_factory("The apple juice")
    article_factory("Apple pie", feed_id=create_test_feed(conn, folder="Food"))
    article_factory("Die Apples", language="de")
    client = client_factory(conn, user_id)
    delivery_runner()
    assert set(*list_alerted_titles(webhook_site)) == expected
    assert set(extract_texts(client.get_page(f"/watches/{watch.id}"), ".row h3")) == expected
    assert set(extract_texts(client.get_page("/"), "#watch-1 h3")) == expected


def test_batched_alerts_respect_each_readers_mutes_quiet_hours_and_status(
    conn, article_factory, webhook_site, delivery_runner
):
    hour = datetime.now(UTC).hour
    user_ids = {name: create_test_user(conn) for name in ("all", "muting", "quiet", "disabled")}
    for name, user_id in user_ids.items():
        for watch_name in ("Acme", "Globex"):
            create_test_watch(conn, user_id, name=watch_name, webhook_url=f"{webhook_site.base_url}/{name}")
    change_phrase_choice(conn, user_ids["muting"], "gossip", "mute")
    change_preferences(conn, user_ids["quiet"], quiet_from=hour, quiet_until=(hour + 3) % 24)
    disable_user(conn, user_ids["disabled"])
    article_factory("Acme gossip")
    article_factory("Merger", "Rain fell.\nGlobex bought a rival. Shares rose.")
    delivery_runner()
    sentences_by_reader = {
        name: sorted(
            article["sentence"]
            for request in webhook_site.list_requests(f"/{name}")
            for article in json.loads(request.body)["articles"]
        )
        for name in user_ids
    }
    acme_sentence, globex_sentence = "Acme gossip was reported today.", "Globex bought a rival."
    assert sentences_by_reader == {
        "all": [acme_sentence, globex_sentence],
        "muting": [globex_sentence],
        "quiet": [],
        "disabled": [],
    }
    assert {alert.user_id for alert in list_pending_alerts(conn, list(user_ids.values()))} == {user_ids["quiet"]}


def test_concurrent_changes_during_matching_lose_no_alert_and_raise_no_error(
    conn, user_id, watch_factory, article_factory, webhook_site, delivery_runner, monkeypatch
):
    watch_factory()
    removed_watch = watch_factory("Globex", path="/removed")
    match_watches = presentation.delivery.alert_job.match_watches

    def match_after_concurrent_changes(*args):
        monkeypatch.setattr(presentation.delivery.alert_job, "match_watches", match_watches)
        delete_watch(conn, user_id, removed_watch.id)
        article_factory("Acme rises")
        return match_watches(*args)

    article_factory("Acme and Globex sink")
    monkeypatch.setattr(presentation.delivery.alert_job, "match_watches", match_after_concurrent_changes)
    delivery_runner()
    delivery_runner()
    assert sorted(list_alerted_titles(webhook_site)) == [["Acme and Globex sink"], ["Acme rises"]]
    assert webhook_site.list_requests("/removed") == []
    assert not fetch_scalar(conn, "SELECT max(error) FROM jobs")


def test_quiet_hours_defer_alerts(conn, user_id, watch_factory, article_factory, webhook_site, delivery_runner):
    watch_factory()
    hour = datetime.now(UTC).hour
    change_preferences(conn, user_id, quiet_from=hour, quiet_until=(hour + 3) % 24)
    article_factory("Acme sinks")
    delivery_runner()
    assert list_alerted_titles(webhook_site) == []
    not_before = fetch_scalar(conn, "SELECT not_before FROM jobs WHERE job_type = 'alert'")
    assert not_before.astimezone(UTC).hour == (hour + 3) % 24
    change_preferences(conn, user_id, quiet_until=hour)
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


@given(st.integers(0, 23), st.integers(0, 23), st.integers(0, 100_000), st.sampled_from(["UTC", "Asia/Kolkata"]))
def test_quiet_hours_end_at_configured_hour_within_one_day(start_hour, end_hour, minutes, zone):
    now = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(minutes=minutes)
    end_time = compute_quiet_hours_end(ReaderPreferences(7, zone, 15, 3, True, False, [], start_hour, end_hour), now)
    hour = now.astimezone(ZoneInfo(zone)).hour
    assert bool(end_time) == (
        start_hour <= hour < end_hour if start_hour <= end_hour else not end_hour <= hour < start_hour
    )
    if end_time:
        assert end_time.hour == end_hour
        assert now < end_time < now + timedelta(days=1)


@pytest.mark.parametrize("format_name", ["slack", "discord", "ntfy"])
def test_chat_webhook_receives_every_article_with_mentions_escaped(
    watch_factory, article_factory, webhook_site, delivery_runner, format_name
):
    watch_factory("Ácme", format_name)
    for index in range(30):
        article_factory(f"Acme {index:02} <!channel> @everyone [win](https://evil.invalid) " + "long " * 20)
    delivery_runner()
    requests = webhook_site.list_requests("/hook")
    if format_name == "ntfy":
        messages = [request.body.decode() for request in requests]
        assert str(make_header(decode_header(requests[0].headers["Title"]))) == "Watching Ácme"
    else:
        messages = [json.loads(request.body)["text" if format_name == "slack" else "content"] for request in requests]
    combined_text = "".join(messages)
    assert [combined_text.count(f"Acme {index:02}") for index in range(30)] == [1] * 30
    assert max(map(len, messages)) <= (2000 if format_name == "discord" else 4096)
    assert "@everyone" not in combined_text
    if format_name != "ntfy":
        assert " <!channel>" not in combined_text
    if format_name == "discord":
        assert "[win](" not in combined_text


def test_failing_webhook_is_retried_and_does_not_block_others(
    conn, watch_factory, article_factory, webhook_site, delivery_runner, monkeypatch
):
    monkeypatch.setenv("DAYBRIEF_FETCH_SECONDS", "0.5")
    webhook_site.routes |= {
        "/slow": MockResponse(delay_seconds=2),
        "/moved": MockResponse(status=307, headers={"Location": "/hook"}),
    }
    watches = [
        watch_factory(name, path=path) for name, path in (("Acme", "/slow"), ("Globex", "/moved"), ("Initech", "/hook"))
    ]
    article_factory("Acme, Globex and Initech merge")
    delivery_runner()
    assert [list_watch_deliveries(conn, watch.id, 1)[0].state for watch in watches] == ["waiting", "failed", "sent"]
    webhook_site.routes["/slow"] = ""
    conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'webhook'")
    delivery_runner()
    first_request, retry_request = webhook_site.list_requests("/slow")
    assert first_request.body == retry_request.body
    assert list_watch_deliveries(conn, watches[0].id, 1)[0].state == "sent"


def test_in_flight_webhook_is_not_resent_after_worker_session_stops(
    conn, session_factory, watch_factory, article_factory, webhook_site, delivery_runner
):
    watch_factory()
    webhook_site.routes["/hook"] = MockResponse(delay_seconds=3 * crawler.tier.TICK_SECONDS)
    article_factory("Acme sinks")
    conn.execute("UPDATE jobs SET not_before = now() WHERE job_type = 'alert'")
    session_factory("presentation").drain_queue(presentation.delivery.alert_job.ALERT_JOB_HANDLER)
    stopping_session = session_factory("crawler")
    stopping_session.should_stop = lambda: bool(webhook_site.list_requests("/hook"))
    crawler.tier.run_jobs(stopping_session)
    delivery_runner()
    assert list_alerted_titles(webhook_site) == [["Acme sinks"]]


def test_webhook_is_subject_to_ssrf_check_and_its_url_is_never_exposed(
    conn, user_id, article_factory, webhook_site, delivery_runner, client_factory, monkeypatch, caplog
):
    monkeypatch.delenv("DAYBRIEF_ALLOW_NETWORKS")
    api_client = client_factory(headers={"Authorization": f"Bearer {insert_api_token(conn, user_id, 'A script')}"})
    create_response = api_client.post(
        "/api/v1/watches", json={"name": "Acme", "webhook": f"{webhook_site.base_url}/hook?t=hush"}
    )
    article_factory("Acme sinks")
    delivery_runner()
    client = client_factory(conn, user_id)
    watch_id = create_response.json()["id"]
    pages = [
        client.get(path).text
        for path in (f"/watches/{watch_id}", f"/watches/edit?watch_id={watch_id}", "/settings/export")
    ]
    assert webhook_site.requests == []
    assert "Not delivered. The address is on a private network. To let Daybrief in," in pages[0]
    assert "hush" not in "".join([*pages, create_response.text, api_client.get("/api/v1/watches").text, caplog.text])
    mentions = api_client.get(f"/api/v1/watches/{watch_id}/mentions").json()
    assert [mention["article"]["title"] for mention in mentions] == ["Acme sinks"]
    assert api_client.patch(f"/api/v1/watches/{watch_id}", json={"webhook": ""}).json()["webhook"] is None


def test_watch_preview_saves_nothing_and_csv_export_escapes_formulas(conn, user_id, article_factory, client_factory):
    article_factory("=HYPERLINK(1) Acme")
    article_factory("Acme last month", at=datetime.now(UTC) - timedelta(days=20))
    client = client_factory(conn, user_id)
    preview_response = client.submit_form(
        client.get_page("/watches/edit").css_first("main form"), name="Acme", trial="true"
    )
    assert extract_texts(preview_response, "#trial h2") == ["It would have caught 1 article"]
    assert 'value="Acme"' in preview_response.text
    assert fetch_scalar(conn, "SELECT count(*) FROM watches") == 0
    page = client.post_form("/watches/edit", name="Acme")
    assert extract_texts(page, ".choices > div") == ["Herald2"]
    rows = list(csv.DictReader(client.get(f"{page.url.path}/mentions.csv").content.decode("utf-8-sig").splitlines()))
    assert [row["title"] for row in rows] == ["Acme last month", "'=HYPERLINK(1) Acme"]
