"""Renders digests as an Atom feed, and as the HTML content of a feed entry."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from presentation.formats.digest_view import DigestView
from presentation.formats.links import build_article_url
from presentation.formats.templating import create_template_environment
from presentation.formats.xml_text import replace_invalid_xml_chars

_templates = create_template_environment(Path(__file__).parent / "templates")


@dataclass(frozen=True, slots=True)
class DigestFeed:
    key: str  # identifies the feed within the site, and outlives its secret
    title: str
    updated_at: datetime
    digests: list[DigestView]  # newest first


def render_atom_feed(feed: DigestFeed, site_url: str, secret: str) -> bytes:
    feed_xml = _templates.get_template("atom.xml").render(
        feed=feed, site_url=site_url, secret=secret, render_digest_html=render_digest_html
    )
    return replace_invalid_xml_chars(feed_xml).encode()


def render_digest_html(digest: DigestView, site_url: str) -> str:
    return _templates.get_template("digest.html").render(
        digest=digest, site_url=site_url, build_article_url=partial(build_article_url, site_url=site_url)
    )
