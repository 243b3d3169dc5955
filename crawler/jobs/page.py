"""Fetches an article's page, and chooses between its text and the feed's."""

import asyncio
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

from crawler.hashing import compute_hash64
from crawler.jobs.finalization import finalize_articles
from crawler.sandbox import SandboxLimitError, run_in_sandbox
from crawler.text.body_source import (
    BodySource,
    choose_body_source,
    is_article_preview,
    is_block_or_consent_notice,
    is_possible_teaser,
    is_same_title,
)
from crawler.text.extract import ExtractedPage, extract_page
from crawler.text.markup import MAX_MARKUP_LENGTH, SanitizedBody, decode_markup, remove_paragraphs
from crawler.text.pagination import find_page_url
from crawler.url_normalization import compute_url_key, is_front_page, strip_tracking_parameters
from crawler.web.client import BINARY_MEDIA_TYPES, CrawlerClient
from crawler.web.errors import FetchError, FetchPostponedError
from db.connection import Connection
from db.feeds.articles import Article, PageFetchTarget, enqueue_page_fetches, load_articles, update_articles
from db.feeds.deduplication import merge_duplicates
from db.feeds.feed_urls import extract_host
from db.feeds.url_secrets import protect_url_secrets_of_articles
from db.messages import Message, MessageCode
from db.queue.jobs import Claim, JobType, Priority

log = logging.getLogger(__name__)

PAGE_ACCEPT_HEADER = "text/html, application/xhtml+xml, */*;q=0.5"
PAGE_RETRY_DELAYS = (timedelta(minutes=10), timedelta(hours=1), timedelta(hours=6))
MAX_PAGES_PER_ARTICLE = 10
PAGINATION_TIMEOUT_SECONDS = 60

_HTML_START_PATTERN = re.compile(r"<(?:!doctype\s+html|html|head|body|meta|title|article|div|p|h1)[\s>]", re.IGNORECASE)


async def fetch_article_page(client: CrawlerClient, target: PageFetchTarget) -> ExtractedPage | FetchError:
    try:
        page = await _fetch_and_extract(client, target, target.url or "")
        if page.refresh_url and compute_url_key(page.refresh_url) != compute_url_key(page.url):
            page = await _fetch_and_extract(client, target, page.refresh_url)
    except FetchError as error:
        return error
    except FetchPostponedError as postponed_error:
        if not target.is_page_pending:
            raise
        return FetchError(Message(MessageCode.HOST_THROTTLED), is_transient=True, retry_at=postponed_error.until)
    return await _append_next_pages(client, target, page)


async def _fetch_and_extract(client: CrawlerClient, target: PageFetchTarget, url: str) -> ExtractedPage:
    response = await client.get(
        url,
        feed_url=target.feed_url,
        headers={"Accept": PAGE_ACCEPT_HEADER},
        job_type=JobType.PAGE,
        excluded_media_types=(*BINARY_MEDIA_TYPES, "image/"),
    )
    body_prefix = response.decode_text(20_000)
    if body_prefix.startswith("%PDF") or not _HTML_START_PATTERN.search(body_prefix):
        raise FetchError(Message(MessageCode.NOT_A_PAGE))
    try:
        return await run_in_sandbox(
            _decode_and_extract, response.body, response.headers.get("content-type"), response.url, target
        )
    except SandboxLimitError as error:
        raise FetchError(error.message) from None
    except Exception:  # the article falls back to the feed's text
        log.exception("Failed to extract a page on host %s", extract_host(response.url))
        raise FetchError(Message(MessageCode.EXTRACTION_FAILED)) from None


def _decode_and_extract(body: bytes, content_type: str | None, url: str, target: PageFetchTarget) -> ExtractedPage:
    return extract_page(decode_markup(body, content_type), url, target.selector, target.title)


async def _append_next_pages(
    client: CrawlerClient, target: PageFetchTarget, first_page: ExtractedPage
) -> ExtractedPage:
    """Appends an article's further pages to `first_page`. The result is partial if any of them is not fetched."""
    merged_page = last_page = first_page
    with suppress(FetchError, FetchPostponedError, TimeoutError):
        async with asyncio.timeout(PAGINATION_TIMEOUT_SECONDS):
            for page_number in count(2):
                if not (url := find_page_url(first_page.url, page_number, last_page.pagination_urls)):
                    return merged_page
                if page_number > MAX_PAGES_PER_ARTICLE or len(merged_page.html) > MAX_MARKUP_LENGTH:
                    break
                last_page = await _fetch_and_extract(client, target, url)
                new_body = remove_paragraphs(
                    SanitizedBody(last_page.text, last_page.html), set(merged_page.text.split("\n")).__contains__
                )
                # Mostly repeated text indicates a page of comments, and a different title a different article.
                if 2 * len(new_body.text) <= len(last_page.text) or not is_same_title(
                    first_page.title, last_page.title
                ):
                    return merged_page
                merged_page = replace(
                    merged_page,
                    text=f"{merged_page.text}\n{new_body.text}",
                    html=merged_page.html + new_body.html,
                    is_partial=last_page.is_partial,
                )
    return replace(merged_page, is_partial=True)


def store_page_results(conn: Connection, results: Sequence[tuple[Claim, ExtractedPage | FetchError]]) -> None:
    articles_by_id = load_articles(conn, (claim.subject_id for claim, _ in results))
    priorities = defaultdict(
        lambda: Priority.BACKFILL.value, {claim.subject_id: claim.priority for claim, _ in results}
    )
    final_articles = []
    for claim, page in results:
        if not (article := articles_by_id.get(claim.subject_id)):
            continue
        if isinstance(page, FetchError):
            log.debug("%s", page, extra={"item": f"page {article.id}"})
            if page.is_transient and article.fetch_count < len(PAGE_RETRY_DELAYS):
                retry_at = page.retry_at or datetime.now(UTC) + PAGE_RETRY_DELAYS[article.fetch_count]
                enqueue_page_fetches(conn, [article], priorities, retry_at)
        if apply_page_to_article(article, None if isinstance(page, FetchError) else page):
            final_articles.append(article)
    cleaned_articles = finalize_articles(conn, final_articles)
    update_articles(
        conn, list((articles_by_id | {article.id: article for article in cleaned_articles}).values()), priorities
    )
    protect_url_secrets_of_articles(conn, list(articles_by_id))
    merge_duplicates(conn, [article.id for article in final_articles])


def apply_page_to_article(article: Article, page: ExtractedPage | None) -> bool:
    """Updates `article` in place from `page`, which is None if the fetch failed.

    Returns whether the article needs finalising.
    """
    previous_source, article.fetch_count = article.text_source, article.fetch_count + 1
    feed_text = "" if previous_source == "page" else article.text
    body_source = BodySource.BLOCKED
    # An aggregator's link post has no commentary of its own, so it is treated as a report.
    kind = "report" if article.kind == "link" and article.publisher else article.kind
    if page and page.text and page.is_from_selector:
        body_source = BodySource.PAGE
    elif page:
        is_media = page.is_media or article.kind in ("episode", "video")
        body_source = choose_body_source(kind, article.title, feed_text, page.title, page.text, is_media=is_media)
    if page and body_source != BodySource.BLOCKED:
        article.title = article.title or page.title
        article.author = _choose_author(article.author, page.author)
        if article.kind != "picture" or body_source == BodySource.PAGE:
            article.image_url = page.image_url or article.image_url
        _apply_resolved_url(article, page)
    if page and body_source == BodySource.PAGE:
        article.text, article.html, article.text_source, article.partial = page.text, page.html, "page", page.is_partial
        if article.kind in ("picture", "video") or (article.kind == "episode" and not article.duration):
            article.kind = "report"  # the media only accompanies the page's text
        return True
    if previous_source != "page":
        article.text_source = "feed"
        article.partial = body_source == BodySource.BLOCKED and is_possible_teaser(
            kind, feed_text, has_unfetched_page=True
        )
        if page and article.partial and not feed_text and is_article_preview(page.text, page.title, article.title):
            preview_body = remove_paragraphs(SanitizedBody(page.text, page.html), is_block_or_consent_notice)
            article.text, article.html = preview_body.text, preview_body.html
    return previous_source == "awaited"


def _apply_resolved_url(article: Article, page: ExtractedPage) -> None:
    """Sets `article.url` and `page_key` from the page's final and canonical URLs, so that duplicates can be merged."""
    if article.page_key is None or not article.url:
        return
    final_url = strip_tracking_parameters(page.url)
    if compute_url_key(final_url) != compute_url_key(article.url) and not is_front_page(final_url):
        article.url = final_url
    # A canonical URL is trusted only on the page's own host.
    canonical_url = page.canonical_url or ""
    is_same_host = extract_host(canonical_url).removeprefix("www.") == extract_host(final_url).removeprefix("www.")
    original_url = (
        strip_tracking_parameters(canonical_url) if is_same_host and not is_front_page(canonical_url) else article.url
    )
    article.page_key = compute_hash64(compute_url_key(original_url))


def _choose_author(feed_author: str | None, page_author: str | None) -> str | None:
    """Returns `feed_author`, unless it is missing or only the first of the names in `page_author`."""
    return page_author if not feed_author or (page_author or "").startswith(f"{feed_author}, ") else feed_author
