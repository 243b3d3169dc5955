"""Validates and builds the webhooks that watches and briefings post to."""

from typing import cast, get_args

from db.errors import DaybriefError
from db.feeds.feed_urls import extract_host
from db.users.credentials import generate_secret
from db.users.watches import Webhook, WebhookFormat
from presentation.services.feeds.feed_url_parser import parse_feed_url

__all__ = ["WebhookFormat"]

WEBHOOK_FORMATS = get_args(WebhookFormat)
WEBHOOK_FORMAT_BY_HOST = {
    "hooks.slack.com": "slack",
    "discord.com": "discord",
    "discordapp.com": "discord",
    "ntfy.sh": "ntfy",
}


def create_webhook(url: str, format_name: str | None = None) -> Webhook:
    """Builds a webhook with a new secret. `format_name` defaults to the format of a known host, or else JSON."""
    if not url.strip().lower().startswith(("http://", "https://")):
        raise DaybriefError("A webhook's address starts with https:// or http://.")
    parsed_url = parse_feed_url(url)
    if (webhook_format := format_name or WEBHOOK_FORMAT_BY_HOST.get(parsed_url.host, "json")) not in WEBHOOK_FORMATS:
        raise DaybriefError(f"A webhook's format is one of {', '.join(WEBHOOK_FORMATS)}.")
    return Webhook(url=parsed_url.url, format=cast(WebhookFormat, webhook_format), secret=generate_secret())


def change_webhook(stored_webhook: Webhook | None, url: str | None, format_name: str | None) -> Webhook | None:
    """Returns the updated webhook.

    A `url` of None keeps the stored URL and secret; an empty one removes the webhook.
    """
    if url is None:
        return stored_webhook and create_webhook(stored_webhook["url"], format_name or stored_webhook["format"]) | {
            "secret": stored_webhook["secret"]
        }
    return create_webhook(url, format_name) if url.strip() else None


def get_webhook_host(webhook: Webhook) -> str:
    """Returns the only part of the webhook's URL that may be displayed."""
    return extract_host(webhook["url"])
