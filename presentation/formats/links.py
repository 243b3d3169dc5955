"""Builds the URLs of articles and feeds for use outside the site."""

import re
from typing import TYPE_CHECKING
from urllib.parse import quote

from db.digests.digest_records import DigestArticle
from presentation.settings import SiteSettings

if TYPE_CHECKING:
    from db.reading.visible_articles import ArticleListItem


def sanitize_web_url(url: str | None) -> str:
    """Returns `url` if it is HTTP or HTTPS, and so safe in an `href`; otherwise ""."""
    return url if url and url.lower().startswith(("http://", "https://")) else ""


def build_article_url(article: DigestArticle | ArticleListItem, site_url: str) -> str:
    """Returns the link for mail and feed apps: the publisher's URL, which needs no sign-in, or else the local page."""
    if url := sanitize_web_url(article.url):
        return re.sub(r"\s", lambda match: quote(match[0]), url)
    return f"{site_url}/articles/{article.id}"


def build_atom_feed_url(secret: str) -> str:
    return f"{SiteSettings.load().public_url}/atom/{secret}"
