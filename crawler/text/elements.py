"""Rewrites pictures, players, code blocks and formulas into the simple markup that the sanitiser allows."""

import html
import re
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.url_normalization import MAX_LINK_LENGTH, resolve_url

TARGET_PICTURE_WIDTH_PIXELS = 1400
MAX_ICON_SIZE_PIXELS = 64

_REWRITABLE_ELEMENT_PATTERN = re.compile(
    r"<(?:img|iframe|video|audio|pre|math|script)\b|<span [^<>]*(?:class|style|hidden)", re.IGNORECASE
)
_HIDDEN_SELECTOR = """.sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text, span[hidden], .katex-html,
    .MathJax_Preview, .mwe-math-element img, a.headerlink, span[style*="display:none"], span[style*="display: none"],
    span[style*="clip:rect"], span[style*="clip: rect"],
    span:is([class*=tooltip], [class*=rollover]):is([class*=block], [class*=content])"""
_LINE_NUMBER_SELECTOR = """
    pre :is(.ln, .lnt, .lineno, .linenos, .line-number, .linenumber, .line-numbers-rows, .gutter),
    td:is(.gutter, .rouge-gutter, .linenos, .hljs-ln-numbers, .blob-num)"""
_LAZY_SOURCE_PATTERN = re.compile(r"data-(?:.*-)?(?:src|lazy|lazyload|original|url)")
# A URL may contain commas, so only a trailing comma separates candidates.
_SRCSET_CANDIDATE_PATTERN = re.compile(r"[\s,]*(\S*[^\s,])(?:\s+(\d{1,5}(?:\.\d+)?)([wx]))?\s*(?:,|$)")
_DECORATION_PATTERN = re.compile(
    r"(?<![a-z])(?:logo|avatar|gravatar|icon|spacer|pixel|badge|1x1)s?(?![a-z])", re.IGNORECASE
)
_TRACKING_PIXEL_PATTERN = re.compile(
    r"/~(?:r|ff)/|/(?:track(?:ing|er)?|beacon|stat|count(?:er)?|open|b|blank)(?:\.gif|\.php)?$"
)
_EMOJI_PATTERN = re.compile("emoji|smiley|emoticon|latex", re.IGNORECASE)
_YOUTUBE_EMBED_PATTERN = re.compile(r"//(?:www\.)?youtube(?:-nocookie)?\.com/embed/(?!videoseries)([\w-]{11})")
_VIMEO_EMBED_PATTERN = re.compile(r"//player\.vimeo\.com/video/(\d+)")
_PLAYER_URL_PATTERN = re.compile("embed|player|video")


def simplify_elements(markup: str, base_url: str) -> str:
    if not _REWRITABLE_ELEMENT_PATTERN.search(markup) or not (body := LexborHTMLParser(f"<body>{markup}").body):
        return markup
    expand_script_fallbacks(body)
    for node in reversed(body.css(f"{_HIDDEN_SELECTOR}, {_LINE_NUMBER_SELECTOR}")):
        node.decompose()
    for code_block in reversed(body.css("pre")):
        _rewrite_code_block(code_block)
    seen_urls: set[str] = set()
    for picture in body.css("img"):
        _replace_node(picture, _render_picture(picture, base_url, seen_urls))
    for player in reversed(body.css("video, audio, iframe")):
        _replace_node(
            player, _render_iframe(player, base_url) if player.tag == "iframe" else _render_player(player, base_url)
        )
    return body.inner_html or ""


def expand_script_fallbacks(root: LexborNode) -> None:
    """Expands the content that JavaScript would have rendered: TeX formulas, and pictures inside `<noscript>`."""
    for formula in root.css('script[type^="math/tex"]'):
        _replace_node(formula, f"<code>{html.escape(formula.text())}</code>")
    for fallback in reversed(root.css("noscript")):
        if not fallback.css_first("img") or fallback.text(strip=True):
            fallback.decompose()
            continue
        previous_node = fallback.prev
        if previous_node is not None and previous_node.is_empty_text_node:
            previous_node = previous_node.prev
        if previous_node is not None and previous_node.tag == "img":
            previous_node.decompose()
        fallback.unwrap()


def _replace_node(node: LexborNode, markup: str) -> None:
    if markup and (body := LexborHTMLParser(f"<body>{markup}").body):
        for new_node in body.iter(include_text=True):
            node.insert_before(new_node)
    node.decompose()


def format_opening_tag(name: str, **attributes: str | None) -> str:
    """Formats an opening tag, omitting empty `attributes`."""
    return f"<{name}" + "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items() if value) + ">"


def _rewrite_code_block(code_block: LexborNode) -> None:
    """Replaces `code_block` with its plain text, with a newline wherever its markup implied one."""
    for line in code_block.css("br, div, .line"):
        next_node = line.next
        has_line_break = line.text().endswith("\n") or (next_node is not None and next_node.text().startswith("\n"))
        if line.tag == "br" or not has_line_break:
            line.insert_after("\n")
    _replace_node(code_block, f"<pre><code>{html.escape(code_block.text().strip('\n'))}</code></pre>")


def _render_picture(node: LexborNode, base_url: str, seen_urls: set[str]) -> str:
    get_attribute = node.attributes.get
    alt, class_names = (get_attribute("alt") or "").strip(), get_attribute("class") or ""
    if alt and (
        _EMOJI_PATTERN.search(class_names) or (len(alt) <= 8 and all(c >= "\u200d" and not c.isalpha() for c in alt))
    ):
        return html.escape(alt)
    dimensions = [
        int(dimension)
        for name in ("width", "height")
        if re.fullmatch("[0-9]{1,5}", dimension := get_attribute(name) or "")
    ]
    if (
        not (source_url := _select_picture_url(node, base_url))
        or source_url in seen_urls
        or _is_decoration(source_url, class_names, dimensions)
    ):
        return ""
    seen_urls.add(source_url)
    return format_opening_tag("img", src=source_url, alt=alt, title=get_attribute("title"))


def _is_decoration(source_url: str, class_names: str, dimensions: list[int]) -> bool:
    is_placeholder = dimensions and min(dimensions) <= 1 and "lazy" in class_names
    if dimensions and not is_placeholder and (max(dimensions) <= MAX_ICON_SIZE_PIXELS or min(dimensions) <= 2):
        return True
    path = urlsplit(source_url).path
    file_name = path.rpartition("/")[2]
    # A long file name describes a picture, which may well be of a logo.
    has_decoration_name = _DECORATION_PATTERN.search(
        f"{class_names} {file_name if len(file_name) < 25 else ''}"
    ) or _TRACKING_PIXEL_PATTERN.search(path)
    return bool(has_decoration_name or "/avatar/" in path) and max(dimensions, default=0) < 400


def _select_picture_url(node: LexborNode, base_url: str) -> str | None:
    """Returns the URL of the picture variant whose width is nearest to `TARGET_PICTURE_WIDTH_PIXELS`."""
    source_nodes = [node]
    if (parent := node.parent) is not None and parent.tag == "picture":
        source_nodes += parent.css("source")
    srcsets = [
        value
        for source_node in source_nodes
        for name, value in source_node.attributes.items()
        if value and name.endswith("srcset")
    ]
    candidates = [
        (float(number or 1) * (1 if unit == "w" else TARGET_PICTURE_WIDTH_PIXELS / 2), url)
        for value in srcsets
        for url, number, unit in _SRCSET_CANDIDATE_PATTERN.findall(value[:MAX_LINK_LENGTH])
        if not value.startswith("data:")
    ]
    srcset_urls = [
        url for _, url in sorted(candidates, key=lambda candidate: abs(candidate[0] - TARGET_PICTURE_WIDTH_PIXELS))
    ]
    lazy_urls = [
        value
        for name, value in node.attributes.items()
        if _LAZY_SOURCE_PATTERN.fullmatch(name) and "." in (value or "")
    ]
    urls = [*srcset_urls, *lazy_urls, node.attributes.get("src")]
    return next(filter(None, (resolve_url(url, base_url) for url in urls)), None)


def _render_player(node: LexborNode, base_url: str) -> str:
    raw_urls = (
        source_node.attributes.get(name) for source_node in (node, *node.css("source")) for name in ("src", "data-src")
    )
    if not (source_url := next(filter(None, (resolve_url(url, base_url) for url in raw_urls)), None)):
        return ""
    return f"{format_opening_tag(node.tag or '', src=source_url, poster=node.attributes.get('poster'))}</{node.tag}>"


def _render_iframe(iframe: LexborNode, base_url: str) -> str:
    get_attribute = iframe.attributes.get
    if not (url := resolve_url(get_attribute("data-src") or get_attribute("src"), base_url)):
        return ""
    title = get_attribute("title") or f"Open on {urlsplit(url).hostname}"
    if match := _YOUTUBE_EMBED_PATTERN.search(url):
        thumbnail_url = f"https://i.ytimg.com/vi/{match[1]}/hqdefault.jpg"
        return render_video_link(f"https://www.youtube.com/watch?v={match[1]}", title, thumbnail_url)
    if match := _VIMEO_EMBED_PATTERN.search(url):
        return render_video_link(f"https://vimeo.com/{match[1]}", title, None)
    return (
        render_video_link(url, title, None)
        if "allowfullscreen" in iframe.attributes or _PLAYER_URL_PATTERN.search(url)
        else ""
    )


def render_video_link(url: str, title: str, thumbnail_url: str | None) -> str:
    """Renders a link to an external video. `title` becomes alt text or a caption, so it stays out of the plain text."""
    link_tag = format_opening_tag("a", href=url)
    if thumbnail_url:
        return f"<figure>{link_tag}{format_opening_tag('img', src=thumbnail_url, alt=title)}</a></figure>"
    return f"<figure><figcaption>{link_tag}{html.escape(title)}</a></figcaption></figure>"
