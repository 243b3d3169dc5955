"""Finds candidate feed URLs for a site."""

import re
from urllib.parse import urlsplit

from crawler.text.markup import get_document_base_url, parse_html
from crawler.url_normalization import extract_origin, resolve_url
from db.feeds.feed_urls import extract_host

MAX_DECLARED_FEED_COUNT = 4
COMMON_FEED_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json")

_FEED_TYPE_PATTERN = re.compile(r"(?:rss|atom|rdf)\+xml|feed\+json|/(?:xml|json)")
_FEED_PATH_PATTERN = re.compile(r"(?:\.(?:rss|atom|rdf)|\b(?:rss|atom|feed)(?:\.xml|\.json)?)/?$", re.IGNORECASE)
_FEED_FILE_PATTERN = re.compile(r"\.(?:xml|rss|atom|rdf|json)$", re.IGNORECASE)
_YOUTUBE_FEED_PREFIX = "https://www.youtube.com/feeds/videos.xml?"
# Page URL pattern to feed URL template, for sites that block crawlers or whose pages declare no feed.
_FEED_URL_TEMPLATES = {
    r"(?:old\.|new\.)?reddit\.com/((?:r|u|user)/[\w+-]+)/?(?:\?.*)?": r"https://www.reddit.com/\1/.rss",
    r"github\.com/([\w-]+/[\w.-]+?)(?:\.git|/releases)?/?(?:\?.*)?": r"https://github.com/\1/releases.atom",
    r"youtube\.com/channel/([\w-]+).*": _YOUTUBE_FEED_PREFIX + r"channel_id=\1",
    r"youtube\.com/user/([\w-]+).*": _YOUTUBE_FEED_PREFIX + r"user=\1",
    r"youtube\.com/(?:playlist|watch)\?(?:.*&)?list=([\w-]+).*": _YOUTUBE_FEED_PREFIX + r"playlist_id=\1",
}


def derive_site_feed_url(url: str) -> str | None:
    """Returns the feed URL of a subreddit, a GitHub repository, or a YouTube channel or playlist, or else None."""
    for page_pattern, feed_template in _FEED_URL_TEMPLATES.items():
        if not _FEED_FILE_PATTERN.search(url) and (
            match := re.fullmatch(rf"https?://(?:www\.|m\.)?{page_pattern}", url)
        ):
            return match.expand(feed_template)
    return None


def extract_declared_feed_urls(page_html: str, url: str, requested_url: str) -> list[str]:
    """Returns the feed URLs that `page_html` declares or links to, most likely first."""
    if _FEED_FILE_PATTERN.search(urlsplit(requested_url).path):
        return []  # a feed URL that serves HTML is failing, and any other feed would be the wrong one
    tree = parse_html(page_html)
    base_url = get_document_base_url(tree, url)
    declared_hrefs = [
        node.attributes.get("href")
        for node in tree.css("link[rel~=alternate i][type], link[rel~=feed i][type]")
        if _FEED_TYPE_PATTERN.search((node.attributes["type"] or "").lower())
    ]
    declared_hrefs.sort(key=lambda href: bool(re.search("comment|wp-json", href or "")))
    feed_urls = [resolve_url(href, base_url) for href in declared_hrefs]
    anchor_urls = (resolve_url(node.attributes["href"], base_url) for node in tree.css("a[href]"))
    feed_urls += (
        anchor_url
        for anchor_url in anchor_urls
        if anchor_url
        and extract_host(anchor_url) == extract_host(url)
        and _FEED_PATH_PATTERN.search(urlsplit(anchor_url).path)
    )
    return list(dict.fromkeys(filter(None, feed_urls)))[:MAX_DECLARED_FEED_COUNT]


def build_common_feed_urls(url: str, requested_url: str) -> list[str]:
    """Returns the conventional feed locations for `url`, or an empty list if `requested_url` looks like a feed URL."""
    requested_path = urlsplit(requested_url).path
    if _FEED_FILE_PATTERN.search(requested_path) or _FEED_PATH_PATTERN.search(requested_path):
        return []
    path = urlsplit(url).path
    directory = path.rpartition("/")[0] if "." in path.rpartition("/")[2] else path.rstrip("/")
    return [
        f"{extract_origin(url)}{prefix}/{feed_path}" for prefix in (directory, "") for feed_path in COMMON_FEED_PATHS
    ]
