"""The workload of a fault injection run, and the invariants that show it was processed exactly once."""

import io
import json
from collections import Counter
from datetime import UTC, datetime

import PIL.Image

from db.clock import load_database_time
from db.connection import Connection, fetch_column, fetch_scalar
from db.digests.briefings import enqueue_briefing_job, find_briefing_draft, lock_briefing, set_briefing_due_at
from db.feeds.feeds import enqueue_all_feed_polls
from db.feeds.pictures import prefetch_pictures
from db.queue.queue_admin import list_dead_letters
from presentation.services.accounts.user_accounts import create_account
from presentation.services.briefings.recipients import RecipientChanges, change_recipients
from tests.support.briefing_factories import create_test_briefing, create_test_watch
from tests.support.feed_actions import add_feed
from tests.support.mail_server import MailServer
from tests.support.mock_sites import MockResponse, MockSite, build_html_page
from tests.support.reader_actions import change_preferences
from tests.support.synthetic_articles import generate_synthetic_article
from tests.support.term_counts import list_term_count_mismatches

READER_COUNT = 5
WATCH_PHRASE = "Quillon"
WATCH_MATCH_INTERVAL = 4  # every fourth article mentions WATCH_PHRASE
TEAM_EMAILS = ["ada@example.net", "bo@example.net"]
# Delays the replies of the mail server and the webhook, so that faults occur between sending and recording a delivery.
RESPONSE_DELAY_SECONDS = 0.3

# Audits what unique keys would hide: every committed analysis, and every delivery lease that another worker took over.
AUDIT_TABLES_SQL = """
    CREATE TABLE analysed (article_id bigint);
    CREATE FUNCTION record_analysis() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO analysed VALUES (NEW.article_id); RETURN NEW; END';
    CREATE TRIGGER audit BEFORE INSERT ON analyses FOR EACH ROW EXECUTE FUNCTION record_analysis();
    CREATE TABLE lease_takeovers (delivery_id bigint);
    CREATE FUNCTION record_takeover() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO lease_takeovers VALUES (NEW.subject_id); RETURN NEW; END';
    CREATE TRIGGER audit BEFORE UPDATE ON jobs FOR EACH ROW
    WHEN (OLD.lease_token <> NEW.lease_token AND NEW.job_type IN ('mail', 'webhook'))
    EXECUTE FUNCTION record_takeover();
    CREATE TABLE requested_briefings (briefing_id bigint);
"""


class FaultWorkload:
    """Readers whose watches alert by mail and webhook, and two team briefings, one of which requires review."""

    def __init__(self, sites: list[MockSite], webhook_site: MockSite, mail_server: MailServer) -> None:
        self.sites, self.webhook_site, self.mail_server = sites, webhook_site, mail_server
        self.article_urls: list[str] = []
        webhook_site.routes["/hook"] = MockResponse(delay_seconds=RESPONSE_DELAY_SECONDS)
        mail_server.delay_seconds = RESPONSE_DELAY_SECONDS
        PIL.Image.new("RGB", (640, 400), "teal").save(picture_buffer := io.BytesIO(), "PNG")
        for site in sites:
            site.routes["/picture.png"] = MockResponse(picture_buffer.getvalue(), headers={"Content-Type": "image/png"})

    def seed_database(self, conn: Connection) -> None:
        conn.execute(AUDIT_TABLES_SQL)
        for site in self.sites:
            add_feed(conn, site.feed_url)
        noon_time_zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"  # avoids a date rollover during the run
        webhook_url = f"{self.webhook_site.base_url}/hook"
        for index in range(READER_COUNT):
            user = create_account(conn, f"reader{index}@example.org", "operator")
            change_preferences(conn, user.id, zone=noon_time_zone)
            watch = create_test_watch(conn, user.id, name=WATCH_PHRASE, alert_by_mail=True, webhook_url=webhook_url)
        for name, review_options in (("At once", {}), ("Reviewed", {"reviewed": True, "review_minutes": 5})):
            briefing = create_test_briefing(
                conn, user.id, name=name, zone=noon_time_zone, watches=[watch.id], **review_options
            )
            changes = RecipientChanges(added_email_lists=TEAM_EMAILS, added_webhook_urls=[webhook_url])
            change_recipients(conn, user, briefing.id, changes)

    def publish_article(self, article_number: int) -> None:
        site = self.sites[article_number % len(self.sites)]
        title, text = generate_synthetic_article(article_number)
        title = title if article_number % WATCH_MATCH_INTERVAL else f"{WATCH_PHRASE}: {title}"
        self.article_urls.append(url := site.publish_article(title, text))
        head = f'<meta property="og:image" content="{site.base_url}/picture.png?{article_number}">'
        site.routes[url.removeprefix(site.base_url)] = build_html_page(title, text, head)

    def enqueue_jobs(self, conn: Connection) -> None:
        """Enqueues feed polls, picture fetches, and a digest for each briefing that has no pending draft."""
        enqueue_all_feed_polls(conn)
        prefetch_pictures(conn, fetch_column(conn, "SELECT article_id FROM analyses"))
        self.skip_delays(conn)
        for briefing_id in fetch_column(conn, "SELECT id FROM briefings WHERE due_at > now()"):
            with conn.transaction():
                lock_briefing(conn, briefing_id)
                enqueue_briefing_job(conn, briefing_id)
                if not find_briefing_draft(conn, briefing_id):
                    set_briefing_due_at(conn, briefing_id, load_database_time(conn))
                    conn.execute("INSERT INTO requested_briefings VALUES (%s)", [briefing_id])

    def skip_delays(self, conn: Connection) -> None:
        """Makes pending drafts, batched alerts and delivery retries due immediately."""
        for briefing_id in fetch_column(conn, "SELECT briefing_id FROM digests WHERE draft AND send_at > now()"):
            with conn.transaction():
                lock_briefing(conn, briefing_id)
                enqueue_briefing_job(conn, briefing_id)
                conn.execute("UPDATE digests SET send_at = now() WHERE draft AND briefing_id = %s", [briefing_id])
        conn.execute(
            """
            UPDATE jobs SET not_before = now() WHERE id IN (
                SELECT id FROM jobs WHERE job_type IN ('alert', 'mail', 'webhook') AND not_before > now()
                FOR UPDATE SKIP LOCKED
            )
            """
        )

    def collect_metrics(self, conn: Connection) -> dict[str, object]:
        received_counts = self._count_received_messages()
        return {
            "articles": len(self.article_urls),
            "pictures": fetch_scalar(conn, "SELECT count(data) FROM pictures"),
            "briefing digests": fetch_scalar(conn, "SELECT count(briefing_id) FROM digests"),
            "alerts": fetch_scalar(conn, "SELECT count(*) FROM alerts"),
            "deliveries": len(received_counts),
            "duplicate deliveries": received_counts.total() - len(received_counts),
        }

    def list_violated_invariants(self, conn: Connection) -> list[str]:
        invariants = (
            self._check_articles(conn)
            | self._check_alerts(conn)
            | self._check_briefings(conn)
            | self._check_deliveries(conn)
        )
        invariants["no job is dead-lettered"] = not list_dead_letters(conn, 1)
        return [description for description, is_satisfied in invariants.items() if not is_satisfied]

    def _check_articles(self, conn: Connection) -> dict[str, bool]:
        analysed_urls_query = "SELECT a.url FROM analysed JOIN articles a ON a.id = article_id WHERE NOT a.partial"
        picture_urls_query = (
            "SELECT a.url FROM pictures p JOIN articles a ON a.id = article_id WHERE p.data IS NOT NULL"
        )
        digest_counts_query = (
            "SELECT (SELECT count(*) FROM digests WHERE user_id = u.id) FROM users u WHERE role <> 'admin'"
        )
        expected_urls = sorted(self.article_urls)
        return {
            "every article is stored once": fetch_scalar(conn, "SELECT count(*) FROM articles") == len(expected_urls),
            "every article is analysed once": sorted(fetch_column(conn, analysed_urls_query)) == expected_urls,
            "every article has one picture": sorted(fetch_column(conn, picture_urls_query)) == expected_urls,
            "term statistics equal a recount": not list_term_count_mismatches(conn),
            "each reader has one digest": fetch_column(conn, digest_counts_query) == [1] * READER_COUNT,
        }

    def _check_alerts(self, conn: Connection) -> dict[str, bool]:
        matching_article_ids = self._list_matching_article_ids(conn)
        watch_ids = fetch_column(conn, "SELECT id FROM watches")
        reprint_ids = fetch_column(conn, "SELECT article_id FROM analyses WHERE reprint")
        mail_pairs = conn.execute("SELECT watch_id, unnest(article_ids) FROM deliveries").fetchall()
        payloads = {payload["id"]: payload for payload in self._list_webhook_payloads() if payload["event"] == "alert"}
        webhook_pairs = [
            (payload["watch"]["id"], article["id"]) for payload in payloads.values() for article in payload["articles"]
        ]
        allowed_pairs = Counter((watch_id, article_id) for watch_id in watch_ids for article_id in matching_article_ids)
        required_pairs = Counter(pair for pair in allowed_pairs if pair[1] not in reprint_ids)
        return {
            "each match is alerted once by mail": required_pairs <= Counter(map(tuple, mail_pairs)) <= allowed_pairs,
            "each match is alerted once by webhook": required_pairs <= Counter(webhook_pairs) <= allowed_pairs,
        }

    def _check_briefings(self, conn: Connection) -> dict[str, bool]:
        expected_briefing_ids = fetch_column(conn, "SELECT briefing_id FROM requested_briefings ORDER BY 1")
        actual_briefing_ids = fetch_column(
            conn, "SELECT briefing_id FROM digests WHERE briefing_id IS NOT NULL AND NOT draft ORDER BY 1"
        )
        matches_query = """
            SELECT ARRAY(
                SELECT (pair ->> 1)::bigint FROM digests, jsonb_array_elements(history -> 'matched') pair
                WHERE briefing_id = b.id ORDER BY 1
            ) FROM briefings b
        """
        delivery_counts_query = """
            SELECT (SELECT count(*) FROM deliveries WHERE digest_id = d.id AND purpose = 'digest') FROM digests d
            WHERE briefing_id IS NOT NULL AND history -> 'stories' <> '[]'
        """
        expected_matches = [self._list_matching_article_ids(conn)] * 2
        delivery_counts = set(fetch_column(conn, delivery_counts_query))
        return {
            "a briefing has one digest per due time": actual_briefing_ids == expected_briefing_ids,
            "each briefing lists each match once": fetch_column(conn, matches_query) == expected_matches,
            "each briefing digest has one delivery per recipient": delivery_counts == {len(TEAM_EMAILS) + 1},
        }

    def _check_deliveries(self, conn: Connection) -> dict[str, bool]:
        rows = conn.execute(
            """
            SELECT coalesce((webhook_request ->> 'body')::json ->> 'id', message_id::text) AS message_id,
                state = 'sent' AS is_sent,
                state = 'withdrawn' AND purpose = 'draft' AS is_obsolete,  -- the draft was sent before its notice
                (SELECT count(*) FROM lease_takeovers WHERE delivery_id = d.id) AS takeover_count
            FROM deliveries d
            """
        ).fetchall()
        received_counts = self._count_received_messages()
        max_counts = Counter({row.message_id: 1 + row.takeover_count for row in rows})
        return {
            "every delivery is received": all(
                row.is_obsolete or (row.is_sent and row.message_id in received_counts) for row in rows
            ),
            "a delivery is repeated only after a lease takeover": received_counts <= max_counts,
        }

    def _list_matching_article_ids(self, conn: Connection) -> list[int]:
        return fetch_column(conn, "SELECT id FROM articles WHERE starts_with(title, %s) ORDER BY id", [WATCH_PHRASE])

    def _list_webhook_payloads(self) -> list[dict]:
        complete_requests = (
            request
            for request in self.webhook_site.requests
            if len(request.body) == int(request.headers.get("Content-Length", -1))
        )
        return [json.loads(request.body) for request in complete_requests]

    def _count_received_messages(self) -> Counter[str]:
        """Counts the received mails by Message-ID and the received webhook requests by payload id."""
        message_ids = [message["Message-ID"].strip("<").partition("@")[0] for message in self.mail_server.messages]
        return Counter(message_ids + [payload["id"] for payload in self._list_webhook_payloads()])
