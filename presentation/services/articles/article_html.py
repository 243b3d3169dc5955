"""Sanitizes and rewrites an article's stored HTML for display."""

import re
from collections.abc import Callable, Mapping

import nh3
from selectolax.lexbor import LexborHTMLParser, LexborNode

from db.feeds.pictures import Picture, find_picture_nodes

MAX_TRACKING_PIXEL_WIDTH = 2  # in pixels
LEADING_PARAGRAPH_COUNT = 3

_CACHED_PICTURE_URL_PATTERN = re.compile(r"/articles/\d+/pictures/\d+")
_MATH_TAGS = {
    *("math", "mfrac", "mi", "mmultiscripts", "mn", "mo", "mover", "mpadded", "mroot", "mrow", "ms", "mspace"),
    *("msqrt", "mstyle", "msub", "msubsup", "msup", "mtable", "mtd", "mtext", "mtr", "munder", "munderover"),
}
_TEXT_TAGS = (
    nh3.ALLOWED_TAGS - {"img", "map", "area", "mark", "h1", "header", "footer", "nav", "aside", "article"} | _MATH_TAGS
)
_ALLOWED_ATTRIBUTES = {
    "*": set(),
    "a": {"href"},
    "audio": {"src"},
    "img": {"src", "alt", "title", "width", "height"},
    "math": {"display"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    "video": {"src", "poster"},
}


def _filter_remote_pictures(tag: str, attribute: str, value: str) -> str | None:
    is_picture = attribute == "poster" or (tag, attribute) == ("img", "src")
    return None if is_picture and not _CACHED_PICTURE_URL_PATTERN.fullmatch(value) else value


def _create_cleaner(
    tags: set[str], attribute_filter: Callable[[str, str, str], str | None] | None = _filter_remote_pictures
) -> nh3.Cleaner:
    player_attributes = {"controls": "", "preload": "none"}  # no request reaches the publisher before playback
    return nh3.Cleaner(
        tags=tags,
        attributes=_ALLOWED_ATTRIBUTES,
        attribute_filter=attribute_filter,
        set_tag_attribute_values={
            "audio": player_attributes,
            "video": player_attributes,
            "img": {"loading": "lazy"},
            "pre": {"tabindex": "0"},
        },
        url_schemes={"http", "https", "mailto"},
        url_relative=lambda url: url if _CACHED_PICTURE_URL_PATTERN.fullmatch(url) else None,
        link_rel="noopener noreferrer nofollow",
    )


# The crawler already sanitizes the body. Sanitizing again on output ensures that no stored row can inject script.
_MEDIA_CLEANER, _TEXT_CLEANER = _create_cleaner(_TEXT_TAGS | {"img", "audio", "video"}), _create_cleaner(_TEXT_TAGS)
_FEED_APP_CLEANER = _create_cleaner(_TEXT_TAGS | {"img", "audio", "video"}, None)


def build_picture_url(picture: Picture) -> str:
    return f"/articles/{picture.article_id}/pictures/{picture.id}"


def render_html_without_media(html: str) -> str:
    return _TEXT_CLEANER.clean(html)


def render_html_with_media(html: str, pictures_by_url: Mapping[str, Picture]) -> str:
    """Renders each picture from its cached copy, linked to the original. A failed one is replaced by its alt text."""
    tree = LexborHTMLParser(f"<body>{html}")
    for video in tree.css("video[poster]"):
        if picture := pictures_by_url.get(video.attrs["poster"] or ""):
            video.attrs["poster"] = build_picture_url(picture)
    linked_node_ids = {image.mem_id for image in tree.css("a img")}
    for image in tree.css("img"):
        url = image.attrs.get("src") or ""
        if (picture := pictures_by_url.get(url)) and picture.width and picture.width <= MAX_TRACKING_PIXEL_WIDTH:
            image.decompose()
            continue
        replacement: LexborNode | str = image
        image.attrs["alt"] = alt = image.attrs.get("alt") or "Picture"
        if not picture or picture.has_failed:
            replacement = alt
        else:
            image.attrs["src"] = build_picture_url(picture)
            if picture.width:
                image.attrs["width"], image.attrs["height"] = str(picture.width), str(picture.height)
        if image.mem_id not in linked_node_ids:
            link = tree.create_node("a")
            link.attrs["href"] = url
            link.insert_child(replacement)
            image.replace_with(link)
        elif isinstance(replacement, str):
            image.replace_with(replacement)
    return _MEDIA_CLEANER.clean(tree.body.inner_html or "" if tree.body else "")


def render_html_for_apps(html: str, lead_picture_url: str | None, rewrite_url: Callable[[str], str]) -> str:
    """Applies `rewrite_url` to each picture URL, and prepends `lead_picture_url` if `html` has no picture or video."""
    if "<img" in html or "<video" in html:
        tree = LexborHTMLParser(f"<body>{html}")
        for node, attribute in find_picture_nodes(tree):
            node.attrs[attribute] = rewrite_url(node.attrs[attribute] or "")
        html = tree.body.inner_html or "" if tree.body else ""
    elif lead_picture_url:
        html = f'<p><img src="{rewrite_url(lead_picture_url)}" alt=""></p>{html}'
    return _FEED_APP_CLEANER.clean(html)


def has_leading_picture(html: str) -> bool:
    """Returns whether a picture or video occurs within the first `LEADING_PARAGRAPH_COUNT` paragraphs."""
    return bool(
        re.search("<img|<video", "".join(html.split("</p>", LEADING_PARAGRAPH_COUNT)[:LEADING_PARAGRAPH_COUNT]))
    )
