"""Parses the string, URL and language fields that all feed formats share."""

from collections.abc import Mapping
from urllib.parse import parse_qs, urlsplit

from crawler.text.markup import strip_invalid_characters
from crawler.url_normalization import compute_url_key, resolve_url, strip_tracking_parameters


def get_string_field(record: Mapping[str, object], key: str) -> str:
    """Returns `record[key]` without invalid characters, or "" if it is missing or not a string."""
    return strip_invalid_characters(value) if isinstance(value := record.get(key), str) else ""


def resolve_feed_link(raw_url: str | None, feed_url: str) -> str | None:
    """Resolves `raw_url` and strips its tracking parameters.

    Returns None if it is invalid or equals `feed_url`, which may contain a secret.
    """
    if not (url := resolve_url(raw_url, feed_url)) or compute_url_key(url) == compute_url_key(feed_url):
        return None
    parts = urlsplit(url)
    if parts.hostname == "www.google.com" and parts.path == "/url":  # Google Alerts wraps every link in a redirect
        url = resolve_url(parse_qs(parts.query).get("url", [""])[0]) or url
    return strip_tracking_parameters(url)


def parse_language_tag(value: object) -> str | None:
    tag = str(value or "").strip().lower().replace("_", "-")
    return tag if 2 <= len(tag) <= 12 and tag.isascii() and tag.replace("-", "").isalnum() else None
