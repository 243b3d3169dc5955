"""Extracts a page's metadata from its meta tags and JSON-LD."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson
from selectolax.lexbor import LexborHTMLParser

from crawler.text.markup import convert_to_plain_line
from crawler.url_normalization import resolve_url

MAX_AUTHOR_LENGTH = 2000

_MEDIA_PAGE_TYPE_PATTERN = re.compile(r"^(?:video|music)|^(?:DiscussionForumPosting|QAPage|PodcastEpisode)$")
_FORUM_GENERATOR_PATTERN = re.compile("discourse|phpbb|vbulletin|xenforo|flarum|nodebb", re.IGNORECASE)
_META_REFRESH_PATTERN = re.compile(r"""\s*(?:\d|10)(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_BYLINE_PREFIX_PATTERN = re.compile(r"^(?:by|von|par|por|di|door) ", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class PageMetadata:
    title: str
    author: str | None
    image_url: str | None
    is_media: bool  # a recording or a discussion, rather than an article
    description: str
    canonical_url: str | None
    refresh_url: str | None  # target of a meta refresh within 10 seconds
    json_ld_body: str  # JSON-LD `articleBody` (text or HTML); empty for a paywalled article
    is_paywalled: bool


def extract_page_metadata(tree: LexborHTMLParser, base_url: str) -> PageMetadata:
    meta_tags: dict[str, str] = {}
    meta_authors = []
    for node in tree.tags("meta"):
        attributes = node.attributes
        if (name := attributes.get("property") or attributes.get("name")) and (content := attributes.get("content")):
            meta_tags.setdefault(name.lower(), content)
            if name.lower() in ("author", "citation_author") and "://" not in content:
                meta_authors.append(content)
    entities = list(_iter_json_ld_entities(tree))
    authors = [
        *_iter_authors(entities),
        ", ".join(dict.fromkeys(meta_authors)),
        meta_tags.get("article:author", ""),
        meta_tags.get("dc.creator", ""),
    ]
    author = next((name for name in authors if name.strip() and "://" not in name), None)
    author = author or _select_text(tree, "a[rel=author], [itemprop=author] [itemprop=name]")
    page_types = [meta_tags.get("og:type", ""), *(str(entity.get("@type")) for entity in entities)]
    refresh_match = _META_REFRESH_PATTERN.match(_select_attribute(tree, "meta[http-equiv=refresh i]", "content"))
    bodies = (entity.get("articleBody") for entity in entities)
    is_paywalled = any(str(entity.get("isAccessibleForFree")).lower() == "false" for entity in entities)
    return PageMetadata(
        title=_extract_title(tree, meta_tags),
        author=_BYLINE_PREFIX_PATTERN.sub("", convert_to_plain_line(author, MAX_AUTHOR_LENGTH)) or None,
        image_url=resolve_url(meta_tags.get("og:image") or meta_tags.get("twitter:image"), base_url),
        is_media=any(map(_MEDIA_PAGE_TYPE_PATTERN.search, page_types))
        or bool(_FORUM_GENERATOR_PATTERN.search(meta_tags.get("generator", ""))),
        description=" ".join((meta_tags.get("og:description") or meta_tags.get("description", "")).split()),
        canonical_url=resolve_url(_select_attribute(tree, "link[rel=canonical i]", "href"), base_url),
        refresh_url=resolve_url(refresh_match[1], base_url) if refresh_match else None,
        json_ld_body=next((body for body in bodies if isinstance(body, str) and not is_paywalled), ""),
        is_paywalled=is_paywalled,
    )


def _extract_title(tree: LexborHTMLParser, meta_tags: dict[str, str]) -> str:
    """Returns the page's title, or its h1 if that is the title without the site's name."""
    title = convert_to_plain_line(meta_tags.get("og:title") or _select_text(tree, "title"))
    headline = convert_to_plain_line(_select_text(tree, "h1"))
    return headline if not title or (headline in title and 2 * len(headline) > len(title)) else title


def _select_text(tree: LexborHTMLParser, selector: str) -> str:
    return node.text() if (node := tree.css_first(selector)) else ""


def _select_attribute(tree: LexborHTMLParser, selector: str, name: str) -> str:
    return (node.attributes.get(name) or "") if (node := tree.css_first(selector)) else ""


def _iter_json_ld_entities(tree: LexborHTMLParser) -> Iterator[dict[str, Any]]:
    for script in tree.tags("script"):
        if script.attributes.get("type") == "application/ld+json":
            with suppress(orjson.JSONDecodeError):
                for entity in _filter_objects(orjson.loads(script.text())):
                    yield from _filter_objects(entity.get("@graph", entity))


def _filter_objects(value: object) -> list[dict[str, Any]]:
    return [element for element in (value if isinstance(value, list) else [value]) if isinstance(element, dict)]


def _iter_authors(entities: list[dict[str, Any]]) -> Iterator[str]:
    for entity in entities:
        author = entity.get("author")
        people = author if isinstance(author, list) else [author]
        names = (person.get("name") if isinstance(person, dict) else person for person in people)
        yield ", ".join(dict.fromkeys(name for name in names if isinstance(name, str)))
