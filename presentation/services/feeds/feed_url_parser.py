"""Parses and normalizes a feed URL from user input."""

import re
from urllib.parse import urlsplit, urlunsplit

from db.errors import DaybriefError
from db.feeds.feed_urls import DEFAULT_PORTS, FeedUrl, extract_host

MAX_FEED_URL_LENGTH = 8000

_SURROUNDING_CHARS = " \t\r\n\xa0\u200b\u200e\u200f\u2060\u3000\ufeff<>\"'“”‘’"
_FEED_SCHEME_PATTERN = re.compile(r"^(?:feeds?|rss|itpc|pcast|podcast):(?://|(?=https?:))", re.IGNORECASE)
_SCHEME_PATTERN = re.compile(r"([a-z][a-z0-9+.-]*):(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_LEADING_CREDENTIALS_PATTERN = re.compile(r"(?!mailto:)[^/:@]+:[^/]*@", re.IGNORECASE)
_HOST_PATTERN = re.compile(r"[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|[0-9a-f:.]+")


def parse_feed_url(raw_url: str) -> FeedUrl:
    """Normalizes `raw_url`, defaulting to HTTPS. Errors never include the URL, which may contain a password."""
    text = _FEED_SCHEME_PATTERN.sub("", raw_url.strip(_SURROUNDING_CHARS)).removeprefix("//")
    if not text:
        raise _build_url_error("it is empty")
    if len(text) > MAX_FEED_URL_LENGTH:
        raise _build_url_error(f"it is longer than {MAX_FEED_URL_LENGTH:,} characters")
    if not text.isprintable():
        raise _build_url_error("it holds a line break or a control character")
    scheme_match = None if _LEADING_CREDENTIALS_PATTERN.match(text) else _SCHEME_PATTERN.match(text)
    if scheme_match and scheme_match[1].lower() not in DEFAULT_PORTS:
        raise _build_url_error("only http and https are fetched")
    try:
        parts = urlsplit(text if scheme_match else f"https://{text}")
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise _build_url_error("its host or port is malformed") from None
    is_bare_word = not scheme_match and not port and not re.search(r"[.:]|^localhost$", host)
    if not _HOST_PATTERN.fullmatch(host) or len(host) > 253 or is_bare_word:
        raise _build_url_error("it names no host")
    if not scheme_match and parts.username and parts.password is None:
        raise _build_url_error("it looks like an e-mail address")
    credentials, separator, _ = parts.netloc.rpartition("@")
    # Keep an internationalized host name in Unicode: the `idna` codec implements only the older IDNA 2003.
    netloc_host = f"[{host}]" if ":" in host else parts.hostname
    netloc = f"{credentials}{separator}{netloc_host}" + (
        f":{port}" if port and port != DEFAULT_PORTS[parts.scheme] else ""
    )
    url = urlunsplit((parts.scheme, netloc, parts.path or "/", parts.query, "")).replace(" ", "%20")
    return FeedUrl(url, extract_host(url), is_scheme_inferred=not scheme_match)


def _build_url_error(reason: str) -> DaybriefError:
    return DaybriefError(f"That is not a web address: {reason}. Give one like https://example.org/feed.xml.")
