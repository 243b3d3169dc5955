"""Detects an item's kind from its structure, and normalises the item for that kind."""

import html
import re
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from crawler.feed.parsed_feed import ParsedItem
from crawler.text.body_source import has_truncation_marker, is_full_text
from crawler.text.elements import format_opening_tag, render_video_link
from crawler.text.markup import (
    SanitizedBody,
    build_body_from_html,
    build_body_from_text,
    convert_to_plain_line,
    extract_picture_attributes,
    remove_paragraphs,
)
from crawler.url_normalization import compute_url_key, strip_tracking_parameters
from db.feeds.feed_urls import extract_host

_ANCHOR_PATTERN = re.compile(r'<a href="([^"]*)"[^<>]*>\s*([^<>]*?)\s*</a>')
_SUBMITTED_BY_PATTERN = re.compile(r"submitted by\s+<a [^<>]*>.{0,2000}?\[comments\]</a>", re.DOTALL)
_STUB_PATTERN = re.compile(
    r"(?:\d+ )?comments?|discuss(?:ion)?|(?:article|comments) url: \S+|(?:points|# comments): \d+"
)
_ABSTRACT_LABEL_PATTERN = re.compile(r"\A(?:[^\n]{0,60}Announce Type: \S+\s+|\S+\n)?Abstract ?[:.]\s*")
_RELEASE_URL_PATTERN = re.compile(r"/([^/]+)/(?:releases/tag|-/releases|-/tags)/")
_VERSION_PATTERN = re.compile(r"(?:release |version )?v?\d+(?:\.\d+){1,3}(?:[-+.]?[a-z]+[.\d]*)?", re.IGNORECASE)
_PROJECT_AFFIX_PATTERN = re.compile(
    r"^.*\b(?:release notes|releases|tags|updates) (?:from|for|of) |\W+(?:releases|tags|changelog)$", re.IGNORECASE
)
_VIDEO_URL_PATTERN = re.compile(r"/watch\?v=|/shorts/[\w-]{11}$|/videos/watch/|//(?:youtu\.be/|vimeo\.com/\d)")
# Forum threads, microblog posts and commits, whose pages add only replies and controls.
_POST_URL_PATTERN = re.compile(
    r"""/r/\w+/comments/ | /t/[^/]+/\d+ | /threads/[^/]*\d | /(?:viewtopic|showthread)\.php | /@[\w.]+/\d+$
      | /profile/[^/]+/post/ | /commit/""",
    re.VERBOSE,
)
PICTURE_FILE_PATTERN = re.compile(r"\.(?:jpe?g|png|webp|gif|avif)(?:\?|$)", re.IGNORECASE)


def assign_item_kind(item: ParsedItem, feed_title: str, related_url: str | None) -> ParsedItem:
    """Returns `item` with its kind set. `related_url` is a second URL that the item gives, such as its permalink."""
    item = _detect_link_post(item, related_url)
    url, media_type = item.url or "", item.enclosure_type or ""
    if item.kind == "link":
        return (
            _convert_to_picture_post(item, format_opening_tag("img", src=url))
            if PICTURE_FILE_PATTERN.search(url)
            else item
        )
    if media_type.startswith("audio/"):
        return replace(item, kind="episode")
    if _VIDEO_URL_PATTERN.search(url) and not media_type.startswith("video/"):
        video_link = build_body_from_html(render_video_link(url, item.title, item.image_url))
        return replace(
            item, kind="video", body=SanitizedBody(item.body.text, video_link.html + item.body.html), is_complete=True
        )
    if media_type.startswith("video/") and (item.duration or not is_full_text(item.body.text)):
        return replace(item, kind="video")
    if (release_match := _RELEASE_URL_PATTERN.search(url)) or _VERSION_PATTERN.fullmatch(item.title):
        project = unquote(release_match[1]) if release_match else _PROJECT_AFFIX_PATTERN.sub("", feed_title)
        title = (
            item.title if project.lower() in item.title.lower() else convert_to_plain_line(f"{project} {item.title}")
        )
        return replace(
            item, kind="release", title=title, is_complete=bool(release_match) or _has_untruncated_text(item)
        )
    if label_match := _ABSTRACT_LABEL_PATTERN.match(item.body.text):
        return replace(
            item, kind="paper", body=build_body_from_text(item.body.text[label_match.end() :]), is_complete=True
        )
    if item.body.text in ("", item.title) and extract_picture_attributes(item.body.html):
        return _convert_to_picture_post(item, "")
    if item.kind == "post" or _POST_URL_PATTERN.search(url):
        return replace(item, kind="post", is_complete=item.is_complete or _has_untruncated_text(item))
    return item if item.title else replace(item, kind="post")


def _has_untruncated_text(item: ParsedItem) -> bool:
    return bool(item.body.text) and not has_truncation_marker(item.body.text)


def _convert_to_picture_post(item: ParsedItem, picture_html: str) -> ParsedItem:
    """Converts `item` to a picture post.

    For a link post, `picture_html` is the `<img>` tag of its target. If it is empty, the `title` attributes of the
    body's pictures become the text.
    """
    if picture_html:
        body = build_body_from_html(picture_html + build_body_from_text(item.body.text).html)
        return replace(item, kind="picture", body=body, image_url=item.url, is_complete=True)
    hover_texts = (picture.get("title", "") for picture in extract_picture_attributes(item.body.html))
    text_body = build_body_from_text("\n".join(text for text in hover_texts if text != item.title))
    picture_body = remove_paragraphs(item.body, item.title.__eq__) if item.body.text else item.body
    return replace(item, kind="picture", body=SanitizedBody(text_body.text, picture_body.html + text_body.html))


def _detect_link_post(item: ParsedItem, related_url: str | None) -> ParsedItem:
    """Converts `item` to a link post if it links to a third party's page.

    Any other item has only its stub lines ("Comments", "Points: 3") removed.
    """
    urls_by_label = {label.lower(): html.unescape(href) for href, label in _ANCHOR_PATTERN.findall(item.body.html)}
    if "[link]" in urls_by_label and "[comments]" in urls_by_label:
        target_url = strip_tracking_parameters(urls_by_label["[link]"])
        discussion_url = urls_by_label["[comments]"]
        remaining_body = build_body_from_html(
            re.sub("</?t(?:able|body|r|d)>", " ", _SUBMITTED_BY_PATTERN.sub("", item.body.html))
        )
        if compute_url_key(target_url) == compute_url_key(discussion_url):
            return replace(item, kind="post", body=remaining_body, is_complete=True)
        return replace(
            item,
            kind="link",
            url=target_url,
            discussion_url=discussion_url,
            body=remaining_body if remaining_body.text else SanitizedBody(),
        )
    if not (url := item.url):
        return replace(item, discussion_url=None)
    lines = item.body.text.lower().split("\n")
    has_stub = any(map(_STUB_PATTERN.fullmatch, lines))
    discussion_url = item.discussion_url or next(
        (anchor_url for label, anchor_url in urls_by_label.items() if has_stub and _STUB_PATTERN.fullmatch(label)), ""
    )
    if has_stub and discussion_url:
        item = replace(item, body=remove_paragraphs(item.body, lambda line: _STUB_PATTERN.fullmatch(line.lower())))
    if item.publisher and item.title.endswith(suffix := f" - {item.publisher}"):
        title = item.title.removesuffix(suffix)
        body = SanitizedBody() if item.body.text.startswith(title) else item.body
        return replace(item, kind="link", title=title, body=body, discussion_url=discussion_url or None)
    if discussion_url and _is_other_page(discussion_url, url):
        is_link = has_stub or not item.body.text
        return replace(item, kind="link" if is_link else item.kind, discussion_url=discussion_url)
    if related_url and _is_other_page(related_url, url):
        return replace(item, kind="link", discussion_url=related_url)
    return replace(item, discussion_url=None)


def _is_other_page(other_url: str, item_url: str) -> bool:
    """Returns whether `other_url` is neither `item_url` nor a path under it, such as its comments page."""
    if extract_host(other_url) != extract_host(item_url):
        return True
    item_parts, other_parts = urlsplit(item_url), urlsplit(other_url)
    return not other_parts.path.startswith(item_parts.path.rstrip("/"))
