"""Normalises links: makes them absolute and strips tracking parameters."""

import re
from urllib.parse import quote, urljoin, urlsplit, urlunsplit

from db.feeds.feed_urls import DEFAULT_PORTS

MAX_LINK_LENGTH = 32_000

# Fast path: most URLs are already normalised and need no parsing.
_NORMALIZED_URL_PATTERN = re.compile(r"https?://[a-z0-9.-]+/[\w/.,%~+-]*(?:\?[\w/.,%~+=&-]+)?", re.ASCII)
_UNSAFE_CHARACTER_PATTERN = re.compile('[ <>"]')
_TRACKING_PARAMETER_PATTERN = re.compile(
    r"""(?: (?:utm|mtm|pk|hsa|itm|ns|vero|oly)_\w+ | at_(?:medium|campaign\w*|custom\d|link_\w+|ptr_\w+|bbc_team|format)
        | (?:fb|g|d|ms|y|tw|tt)clid | [gw]braid | igshid | mc_[ce]id | mkt_tok | _hs(?:enc|mi) | _g[al] | xtor
        | [ons]cid | i?cmpid | intcmp | smid | wt[._](?:z?mc|mc_id) | ref_(?:src|url) | guccounter
        ) (?:=|$)
      | (?:ref|src|source|from|via|cmp|mod|ito|partner|emc|traffic_source|maca|track) = \S*? (?:rss|atom|feed)""",
    re.IGNORECASE | re.VERBOSE,
)


def resolve_url(link: str | None, base_url: str = "") -> str | None:
    """Resolves `link` against `base_url` to an http or https URL without credentials, or returns None."""
    if not (link := (link or "").strip()) or len(link) > MAX_LINK_LENGTH:
        return None
    if _NORMALIZED_URL_PATTERN.fullmatch(link):
        return link
    try:
        parts = urlsplit(link if link.startswith(("https://", "http://")) else urljoin(base_url, link))
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
            return None
        netloc = parts.netloc.rpartition("@")[2].lower()
        if parts.port == DEFAULT_PORTS[parts.scheme]:
            netloc = netloc.rpartition(":")[0]
    except ValueError:
        return None
    url = urlunsplit(parts._replace(netloc=netloc, path=parts.path or "/"))
    url = _UNSAFE_CHARACTER_PATTERN.sub(lambda match: quote(match[0]), url)
    return url if url.isprintable() else None


def strip_tracking_parameters(url: str) -> str:
    """Removes tracking parameters. The others keep their order and encoding, on which signatures depend."""
    parts = urlsplit(url)
    query = "&".join(
        parameter
        for parameter in parts.query.split("&")
        if parameter and not _TRACKING_PARAMETER_PATTERN.match(parameter)
    )
    fragment = "" if "=" in parts.fragment and _TRACKING_PARAMETER_PATTERN.match(parts.fragment) else parts.fragment
    return urlunsplit(parts._replace(query=query, fragment=fragment))


def compute_url_key(url: str) -> str:
    """Returns a key for comparing URLs, which ignores scheme, `www.`, trailing slash, query order and fragment."""
    parts = urlsplit(url)
    return f"{parts.netloc.removeprefix('www.')}{parts.path.rstrip('/')}?{'&'.join(sorted(parts.query.split('&')))}"


def is_front_page(url: str) -> bool:
    return urlsplit(url).path == "/" and "?" not in url


def extract_origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
