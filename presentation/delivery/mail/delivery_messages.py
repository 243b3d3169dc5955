"""Builds the message for each delivery purpose, from the data that is current at send time."""

from email.headerregistry import Address
from email.message import EmailMessage

from db.connection import Connection
from db.digests.briefings import find_briefing, find_briefing_issue
from db.digests.deliveries import Delivery
from db.users.sessions import ACCOUNT_LINK_TTL
from db.users.watches import find_watch
from presentation.delivery.mail.message_builder import (
    build_digest_message,
    create_message_with_headers,
    render_message_body,
)
from presentation.digest.digest_views import get_briefing_digest, get_visible_digest
from presentation.digest.watch_matching import build_watch_mentions, select_matching_articles

MAX_MENTIONS_PER_ALERT = 40  # the alert links to the rest
LINK_MAIL_SUBJECTS = {"invitation": "You are invited to Daybrief", "password": "Set a new password for Daybrief"}


def build_delivery_message(conn: Connection, delivery: Delivery, sender: Address, site_url: str) -> EmailMessage | None:
    """Returns the message for `delivery`, or None if its briefing, issue, watch or matches no longer exist."""
    if delivery.purpose == "alert":
        return _build_alert_message(conn, delivery, sender, site_url)
    if delivery.purpose in LINK_MAIL_SUBJECTS:
        message = create_message_with_headers(delivery, LINK_MAIL_SUBJECTS[delivery.purpose], sender)
        render_message_body(
            message, "link", site_url=site_url, with_html=False, delivery=delivery, link_ttl_days=ACCOUNT_LINK_TTL.days
        )
        return message
    if not delivery.digest_id:
        return build_digest_message(delivery, None, sender, site_url)
    if not delivery.briefing_id:
        return build_digest_message(
            delivery, get_visible_digest(conn, delivery.user_id, delivery.digest_id), sender, site_url
        )
    briefing = find_briefing(conn, delivery.briefing_id)
    issue = find_briefing_issue(conn, delivery.digest_id)
    if not (briefing and issue):
        return None
    if delivery.purpose == "digest":
        return build_digest_message(delivery, get_briefing_digest(conn, briefing, issue), sender, site_url)
    message = create_message_with_headers(delivery, f"{briefing.name} is ready for your review", sender)
    render_message_body(message, "draft", site_url=site_url, with_html=False, briefing=briefing, issue=issue)
    return message


def _build_alert_message(conn: Connection, delivery: Delivery, sender: Address, site_url: str) -> EmailMessage | None:
    watch = find_watch(conn, delivery.user_id, delivery.watch_id or 0)
    if not watch:
        return None
    matched_articles = select_matching_articles(conn, delivery.user_id, watch, delivery.article_ids or [])
    if not matched_articles:
        return None
    message = create_message_with_headers(delivery, f"{watch.name}: {matched_articles[0].title}", sender)
    mentions = build_watch_mentions(conn, watch, matched_articles[:MAX_MENTIONS_PER_ALERT])
    render_message_body(
        message,
        "alert",
        site_url=site_url,
        watch=watch,
        mentions=mentions,
        omitted_count=len(matched_articles) - len(mentions),
    )
    return message
