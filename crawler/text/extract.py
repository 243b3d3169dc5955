"""Extracts a page's article and metadata, without the boilerplate.

Each block of the page is scored. If the scores are confident, they alone select the article (the fast path). Otherwise
trafilatura also runs, and its output adjusts the scores.
"""

import re
from dataclasses import dataclass

import numpy as np
import trafilatura
from numpy.typing import NDArray
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.text.block_rendering import render_page_blocks
from crawler.text.block_scoring import BlockFeatures, Float32Array, load_block_weights, score_blocks
from crawler.text.block_selection import CONTENT_THRESHOLD, select_article_blocks
from crawler.text.blocks import BlockFlag, SegmentedPage
from crawler.text.body_source import (
    MAX_BLOCKED_PAGE_LENGTH,
    MAX_TEASER_LENGTH,
    MIN_FULL_TEXT_LENGTH,
    has_trailing_block_notice,
)
from crawler.text.boilerplate_patterns import (
    ACCESS_BLOCK_PATTERN,
    BOILERPLATE_LABEL_PATTERN,
    FOOTER_LINE_PATTERN,
    PAYWALL_NOTICE_PATTERN,
)
from crawler.text.elements import expand_script_fallbacks
from crawler.text.headline import find_headline, remove_other_articles
from crawler.text.markup import (
    SanitizedBody,
    build_body_from_html,
    build_body_from_text,
    decode_markup,
    get_document_base_url,
    parse_html,
    remove_paragraphs,
    unescape_references,
)
from crawler.text.metadata import PageMetadata, extract_page_metadata
from crawler.text.pagination import extract_pagination_urls
from db.feeds.feed_urls import extract_host

MAX_EXPECTED_ERROR_RATIO = 0.3  # expected length of misclassified text, relative to the article's length
TRAFILATURA_ODDS_RATIO = 3  # a block's odds are multiplied by this if trafilatura keeps it, and else divided
MIN_ARTICLE_LENGTH = 400  # characters
MAX_FOOTER_LINE_LENGTH = 300
FOOTER_LINE_COUNT = 4

_NON_CONTENT_SELECTOR = """script, style, svg, template, object, canvas, button:not(:has(img)), select, textarea,
    label, dialog, rt, title, annotation, .katex-html"""
_NON_WORD_PATTERN = re.compile(r"\W+")


@dataclass(frozen=True, slots=True)
class ExtractedPage:
    title: str = ""
    text: str = ""
    html: str = ""
    author: str | None = None
    image_url: str | None = None
    is_media: bool = False
    is_from_selector: bool = False  # the text was extracted with the feed's CSS selector
    is_partial: bool = False  # the text appears truncated or paywalled
    url: str = ""
    canonical_url: str | None = None
    refresh_url: str | None = None
    pagination_urls: tuple[str, ...] = ()  # links that may be further pages of this article


def extract_page(page_html: bytes | str, url: str = "", selector: str | None = None, title: str = "") -> ExtractedPage:
    """Extracts the article from `page_html`. `title` is the feed item's title, which helps to find the headline."""
    tree = parse_html(page_html if isinstance(page_html, str) else decode_markup(page_html))
    if not tree.body:
        return ExtractedPage()
    base_url = get_document_base_url(tree, url)
    page_metadata = extract_page_metadata(tree, base_url)
    pagination_urls = extract_pagination_urls(tree, url, base_url)
    remove_non_content_elements(tree.body)
    selector_body = _extract_by_selector(tree, selector, base_url) if selector else SanitizedBody()
    body = selector_body if selector_body.text else _extract_article_body(tree.body, page_metadata, title, base_url)
    is_paywalled = has_trailing_block_notice(body.text) or (
        page_metadata.is_paywalled and len(body.text) < MIN_FULL_TEXT_LENGTH
    )
    return ExtractedPage(
        title=page_metadata.title,
        text=body.text,
        html=body.html,
        author=page_metadata.author,
        image_url=page_metadata.image_url,
        is_media=page_metadata.is_media,
        is_from_selector=bool(selector_body.text),
        is_partial=body.is_truncated or is_paywalled,
        url=url,
        canonical_url=page_metadata.canonical_url,
        refresh_url=page_metadata.refresh_url if len(body.text) < MIN_ARTICLE_LENGTH else None,
        pagination_urls=pagination_urls,
    )


def remove_non_content_elements(body: LexborNode) -> None:
    """Unhides collapsed sections (targets of `aria-controls`), and removes elements that never hold article text."""
    expand_script_fallbacks(body)
    controlled_ids = {node.attributes["aria-controls"] for node in body.css("[aria-controls]")}
    for collapsed_node in body.css("[id][hidden]"):
        if collapsed_node.id in controlled_ids:
            del collapsed_node.attrs["hidden"]
    for node in reversed(body.css(_NON_CONTENT_SELECTOR)):
        node.decompose()


def split_page_into_blocks(
    body: LexborNode, page_metadata: PageMetadata, title: str = "", url: str = ""
) -> SegmentedPage:
    """Removes menus and other articles from `body`, and segments the rest into blocks."""
    for menu in reversed(body.css("nav")):
        if not menu.css_first("h1, article"):  # an unclosed <nav> can contain the article
            menu.decompose()
    if heading := find_headline(body, title, page_metadata.title):
        remove_other_articles(body, heading)
    return SegmentedPage(body, heading, extract_host(page_metadata.canonical_url or url).removeprefix("www."))


def _extract_by_selector(tree: LexborHTMLParser, selector: str, base_url: str) -> SanitizedBody:
    matches = tree.css(selector)
    nested_ids = {node.mem_id for match in matches for node in match.css(selector) if node.mem_id != match.mem_id}
    return build_body_from_html(
        "".join(f"<div>{node.html}</div>" for node in matches if node.mem_id not in nested_ids), base_url
    )


def _extract_article_body(root: LexborNode, page_metadata: PageMetadata, title: str, base_url: str) -> SanitizedBody:
    page, body = split_page_into_blocks(root, page_metadata, title, base_url), SanitizedBody()
    if page.blocks:
        features = BlockFeatures(page, page_metadata.description)
        scores = score_blocks(features, load_block_weights())
        is_uncertain = is_extraction_uncertain(scores, features.block_sizes)
        probabilities = _combine_with_trafilatura(page, scores, root) if is_uncertain else scores
        keep_mask = select_article_blocks(page, probabilities.tolist())
        body = _trim_boilerplate(
            build_body_from_html(render_page_blocks(page, _include_paywall_notice(page, keep_mask)), base_url),
            page_metadata.title,
        )
    if len(page_metadata.json_ld_body) > 1.5 * len(body.text):
        json_ld_body = (
            build_body_from_html(page_metadata.json_ld_body, base_url)
            if "</" in page_metadata.json_ld_body
            else build_body_from_text(unescape_references(page_metadata.json_ld_body))
        )
        if len(json_ld_body.text) > 1.5 * len(body.text) and len(body.text) < MIN_FULL_TEXT_LENGTH:
            return json_ld_body
    return body


def is_extraction_uncertain(probabilities: Float32Array, sizes: Float32Array) -> bool:
    expected_length = float(probabilities @ sizes)
    return (
        expected_length < MIN_ARTICLE_LENGTH
        or float(np.minimum(probabilities, 1 - probabilities) @ sizes) > MAX_EXPECTED_ERROR_RATIO * expected_length
    )


def _combine_with_trafilatura(
    page: SegmentedPage, probabilities: Float32Array, root: LexborNode
) -> NDArray[np.floating]:
    """Adjusts `probabilities` by trafilatura's output. The blocks stay, to keep their pictures and structure."""
    trafilatura_text = trafilatura.extract(f"<html>{root.html}</html>", fast=True, include_comments=False) or ""
    normalized_text = _NON_WORD_PATTERN.sub("", trafilatura_text)
    trafilatura_mask = np.array(
        [_NON_WORD_PATTERN.sub("", block.text[:120]) in normalized_text for block in page.blocks]
    )
    if not any(
        probability >= CONTENT_THRESHOLD
        for probability, block in zip(probabilities, page.blocks, strict=True)
        if block.text
    ):
        return trafilatura_mask.astype(np.float32)
    odds = np.where(trafilatura_mask, TRAFILATURA_ODDS_RATIO, 1 / TRAFILATURA_ODDS_RATIO) * probabilities
    combined_probabilities: NDArray[np.floating] = odds / (odds + 1 - probabilities)
    return combined_probabilities


def _include_paywall_notice(page: SegmentedPage, keep_mask: list[bool]) -> list[bool]:
    """Adds to `keep_mask` a paywall notice that follows a short text: the only sign that the text is incomplete."""
    text_indexes = [index for index, block in enumerate(page.blocks) if keep_mask[index] and block.text]
    if text_indexes and sum(len(page.blocks[index].text) for index in text_indexes) < MAX_BLOCKED_PAGE_LENGTH:
        for index, block in enumerate(page.blocks[text_indexes[-1] + 1 : text_indexes[-1] + 5], text_indexes[-1] + 1):
            is_visible_notice = not block.container.flags & BlockFlag.HIDDEN and len(block.text) < MAX_TEASER_LENGTH
            keep_mask[index] |= is_visible_notice and bool(PAYWALL_NOTICE_PATTERN.search(block.text.lower()))
    return keep_mask


def _trim_boilerplate(body: SanitizedBody, title: str) -> SanitizedBody:
    """Removes a repeated `title`, labels such as "Advertisement", and trailing footer lines."""
    lines = body.text.split("\n")
    boilerplate_lines = {line for line in lines[-FOOTER_LINE_COUNT:] if _is_footer_line(line.lower())}
    boilerplate_lines |= {
        line for line in lines if line and (line == title or BOILERPLATE_LABEL_PATTERN.fullmatch(line.lower()))
    }
    trimmed_body = remove_paragraphs(body, boilerplate_lines.__contains__) if boilerplate_lines else body
    return trimmed_body if 2 * len(trimmed_body.text) > len(body.text) and not body.is_truncated else body


def _is_footer_line(line: str) -> bool:
    """Returns whether `line` is a footer line. A paywall notice is not: it is kept to mark the text as incomplete."""
    return (
        len(line) < MAX_FOOTER_LINE_LENGTH
        and bool(FOOTER_LINE_PATTERN.search(line))
        and not ACCESS_BLOCK_PATTERN.search(line)
    )
