"""Converts a source's items to articles: inserts new ones and applies edits. Polls and imports both use it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from crawler.feed.item_matching import compute_item_hashes, deduplicate_items, match_items
from crawler.feed.parsed_feed import FeedHeader, ParsedItem
from crawler.feed.sandboxed_parser import SandboxedItemParser
from crawler.jobs.finalization import finalize_articles
from crawler.text.body_source import has_truncation_marker, is_full_text, is_possible_teaser
from crawler.url_normalization import compute_url_key, is_front_page
from db.connection import Connection
from db.feeds.articles import (
    Article,
    enqueue_page_fetches,
    insert_articles,
    load_articles,
    reserve_article_ids,
    update_articles,
)
from db.feeds.deduplication import merge_duplicates, split_shared_articles
from db.feeds.feed_urls import has_url_credentials
from db.feeds.ingest_sources import IngestSource, load_ingest_source
from db.feeds.items import Item, list_current_items, list_matching_items, store_feed_listing
from db.feeds.polls import PolledFeed
from db.feeds.url_secrets import protect_url_secrets
from db.queue.jobs import Priority

MIN_BACKFILL_AGE = timedelta(days=1)  # at a feed's first poll, older items are backfill
MAX_PAGE_FETCH_COUNT = 10  # per article, for feeds whose items change at every poll


@dataclass(frozen=True, slots=True)
class ItemChange:
    parsed_item: ParsedItem
    item: Item
    previous_item: Item | None
    has_own_page: bool  # no other item links to its page
    is_imported: bool = False  # another feed reader has already extracted its text
    priority: int | None = None  # of its article's jobs; None derives it from the listing's


@dataclass(frozen=True, slots=True)
class FeedDiff:
    """A source's listing, newest item first, compared with its stored items."""

    now: datetime
    is_first_poll: bool = False
    is_partial: bool = False  # stored items that it omits stay listed
    unchanged_ids: list[int] = field(default_factory=list)
    updates: list[ItemChange] = field(default_factory=list)
    insertions: list[ItemChange] = field(default_factory=list)

    @property
    def arrivals(self) -> list[datetime]:
        return [
            change.parsed_item.clamp_published_date(self.now)
            for change in self.insertions
            if change.parsed_item.published or not self.is_first_poll
        ]

    def is_backfill(self, change: ItemChange) -> bool:
        published = change.parsed_item.published
        is_recent = published and abs(self.now - published) < MIN_BACKFILL_AGE
        return (self.is_first_poll or change.is_imported) and not is_recent


async def compute_feed_diff(
    conn: Connection, feed: PolledFeed, feed_header: FeedHeader, sources_by_hash: Mapping[int, str], now: datetime
) -> FeedDiff:
    """Classifies a feed's items as unchanged, updated or new. Only sources with an unknown hash are parsed."""
    stored_items = list_current_items(conn, feed.id)
    items_by_source_hash = {item.hashes.source: item for item in stored_items}
    new_source_hashes = [source_hash for source_hash in sources_by_hash if source_hash not in items_by_source_hash]
    parse_results = await SandboxedItemParser(feed_header).parse_sources(
        [sources_by_hash[source_hash] for source_hash in new_source_hashes]
    )
    parsed_items = {
        source_hash: parsed_item
        for source_hash, parsed_item in zip(new_source_hashes, parse_results, strict=True)
        if parsed_item
    }
    new_items = [
        Item(compute_item_hashes(parsed_item, source_hash), parsed_item.title, parsed_item.url)
        for source_hash, parsed_item in parsed_items.items()
    ]
    listed_items = deduplicate_items(
        [
            *(
                items_by_source_hash[source_hash]
                for source_hash in sources_by_hash
                if source_hash in items_by_source_hash
            ),
            *new_items,
        ]
    )
    if feed.succeeded_at and new_items:
        current_ids = {item.id for item in stored_items}
        matching_items = list_matching_items(conn, feed.id, [item.hashes for item in new_items])
        stored_items += [item for item in matching_items if item.id not in current_ids]
    matches = match_items(listed_items, stored_items)
    matched_ids = {previous_item.id for previous_item in matches if previous_item}
    page_link_counts = Counter(
        item.hashes.page
        for item in [*listed_items, *(stored_item for stored_item in stored_items if stored_item.id not in matched_ids)]
    )
    diff = FeedDiff(now, is_first_poll=not feed.succeeded_at)
    for item, previous_item in zip(listed_items, matches, strict=True):
        if parsed_item := parsed_items.get(item.hashes.source):
            has_own_page = page_link_counts[item.hashes.page] == 1 and _is_article_link(parsed_item.url, feed.site_url)
            (diff.updates if previous_item else diff.insertions).append(
                ItemChange(parsed_item, item, previous_item, has_own_page)
            )
        else:
            diff.unchanged_ids.append(item.id)
    return diff


def _is_article_link(url: str | None, site_url: str | None) -> bool:
    if not url or (site_url and compute_url_key(url) == compute_url_key(site_url)):
        return False
    return not is_front_page(url)


def ingest_items(
    conn: Connection, feed_id: int, diff: FeedDiff, first_poll_priority: int = Priority.NORMAL
) -> list[int]:
    """Stores a listing of any type of source, protects its URL's secrets, and merges its duplicates.

    Returns the article id of each of `diff.insertions`. Raises `DuplicatePrivateFeedError`, after which the caller must
    roll back. At a first poll, jobs inherit `first_poll_priority` if it is less urgent than `Priority.NORMAL`.
    The caller must hold `lock_articles`.
    """
    feed = load_ingest_source(conn, feed_id)
    priority = max(first_poll_priority, Priority.NORMAL) if diff.is_first_poll else Priority.NORMAL
    inserted_ids, edited_ids = _store_articles(conn, feed, diff, priority)
    article_ids = inserted_ids + edited_ids
    protect_url_secrets(conn, feed, article_ids, is_first_listing=diff.is_first_poll or not feed.succeeded_at)
    merge_duplicates(conn, article_ids)
    return inserted_ids


def _store_articles(conn: Connection, feed: IngestSource, diff: FeedDiff, priority: int) -> tuple[list[int], list[int]]:
    """Returns the ids of the inserted articles, in the order of `diff.insertions`, and those of the edited ones."""
    insertions = list(zip(reserve_article_ids(conn, len(diff.insertions)), reversed(diff.insertions), strict=True))
    new_articles = [_build_new_article(article_id, feed, change, diff) for article_id, change in insertions]
    edited_articles, articles_to_refetch = _apply_edits(conn, feed, diff.updates)
    priorities = defaultdict(
        lambda: priority,
        {article_id: change.priority or priority + diff.is_backfill(change) for article_id, change in insertions},
    )
    cleaned_articles = finalize_articles(
        conn, [article for article in new_articles + edited_articles if article.text_source == "feed"]
    )
    insert_articles(conn, new_articles, priorities)
    changed_articles = {article.id: article for article in cleaned_articles + edited_articles}
    update_articles(conn, list(changed_articles.values()), priorities)
    enqueue_page_fetches(
        conn,
        [article for article in new_articles if article.text_source == "awaited"] + articles_to_refetch,
        priorities,
    )
    store_feed_listing(
        conn,
        feed.id,
        diff.unchanged_ids,
        [replace(change.item, id=change.previous_item.id) for change in diff.updates if change.previous_item],
        [replace(change.item, article_id=article_id) for article_id, change in reversed(insertions)],
        is_partial=diff.is_partial,
    )
    return [article.id for article in reversed(new_articles)], [article.id for article in edited_articles]


def _get_page_key(feed: IngestSource, change: ItemChange) -> int | None:
    """Returns the key that deduplicates an article across feeds.

    It is None if the feed URL has credentials, or if the item has no page of its own.
    """
    return change.item.hashes.page if change.has_own_page and not has_url_credentials(feed.url) else None


def _needs_page_fetch(feed: IngestSource, change: ItemChange) -> bool:
    return change.has_own_page and not (feed.feed_text_only or change.parsed_item.is_complete)


def _convert_item_to_article(article_id: int, feed_id: int, parsed_item: ParsedItem, now: datetime) -> Article:
    """Builds an article from only the fields of `parsed_item`."""
    return Article(
        id=article_id,
        feed_id=feed_id,
        url=parsed_item.url,
        title=parsed_item.title,
        published=parsed_item.clamp_published_date(now),
        author=parsed_item.author,
        text=parsed_item.body.text,
        html=parsed_item.body.html,
        tags=list(parsed_item.tags),
        image_url=parsed_item.image_url,
        enclosure_url=parsed_item.enclosure_url,
        enclosure_type=parsed_item.enclosure_type,
        duration=parsed_item.duration,
        discussion_url=parsed_item.discussion_url,
        publisher=parsed_item.publisher,
        publisher_url=parsed_item.publisher_url,
        kind=parsed_item.kind,
    )


def _build_new_article(article_id: int, feed: IngestSource, change: ItemChange, diff: FeedDiff) -> Article:
    parsed_item, is_page_pending = change.parsed_item, _needs_page_fetch(feed, change)
    article = _convert_item_to_article(article_id, feed.id, parsed_item, diff.now)
    article.is_backfill = diff.is_backfill(change)
    if change.is_imported and article.text:
        # "page" keeps a feed's teaser from replacing the text.
        return replace(article, title=article.title or article.url or "Untitled", text_source="page")
    return replace(
        article,
        partial=parsed_item.body.is_truncated
        or is_possible_teaser(parsed_item.kind, parsed_item.body.text, has_unfetched_page=is_page_pending),
        text_source="awaited" if is_page_pending else "feed",
        page_key=_get_page_key(feed, change),
    )


def _apply_edits(
    conn: Connection, feed: IngestSource, updates: list[ItemChange]
) -> tuple[list[Article], list[Article]]:
    """Applies `updates` to their articles. Returns the edited articles, and those whose pages need refetching."""
    changes_by_article_id = {
        previous_item.article_id: change
        for change in updates
        if (previous_item := change.previous_item)
        and previous_item.article_id
        and _get_content_hashes(previous_item) != _get_content_hashes(change.item)
    }
    stored_articles = load_articles(conn, changes_by_article_id)
    edited_articles = {
        article.id: _build_edited_article(article, feed, changes_by_article_id[article.id])
        for article in stored_articles.values()
    }
    # Copy on write: other feeds that share an article keep its unedited version.
    modified_ids = [
        article_id
        for article_id, article in edited_articles.items()
        if replace(article, tags=stored_articles[article_id].tags) != stored_articles[article_id]
    ]
    for original_id, copy_id in split_shared_articles(conn, feed.id, modified_ids).items() if modified_ids else ():
        edited_articles[original_id] = replace(edited_articles[original_id], id=copy_id, feed_id=feed.id)
    articles_to_refetch = [
        article
        for article_id, article in edited_articles.items()
        if article.fetch_count < MAX_PAGE_FETCH_COUNT and _needs_page_fetch(feed, changes_by_article_id[article_id])
    ]
    return list(edited_articles.values()), articles_to_refetch


def _build_edited_article(article: Article, feed: IngestSource, change: ItemChange) -> Article:
    parsed_item = change.parsed_item
    # Some feeds truncate an item to a teaser once it is no longer their newest.
    is_reduced_to_teaser = has_truncation_marker(parsed_item.body.text) and is_full_text(article.text)
    if article.text_source != "page" and parsed_item.body.text and not is_reduced_to_teaser:
        article = replace(article, text=parsed_item.body.text, html=parsed_item.body.html, kind=parsed_item.kind)
    # An unchanged link keeps the URL and page key that fetching it resolved.
    if (
        not change.previous_item
        or change.previous_item.hashes.link != change.item.hashes.link
        or not change.has_own_page
    ):
        article = replace(article, url=parsed_item.url, page_key=_get_page_key(feed, change))
    return replace(
        article,
        title=parsed_item.title or article.title,
        tags=list(parsed_item.tags),
        author=parsed_item.author or article.author,
        image_url=article.image_url or parsed_item.image_url,
        enclosure_url=parsed_item.enclosure_url,
        enclosure_type=parsed_item.enclosure_type,
        duration=parsed_item.duration,
        discussion_url=parsed_item.discussion_url,
        publisher=parsed_item.publisher,
    )


def _get_content_hashes(item: Item) -> tuple[int | None, ...]:
    return item.hashes.title, item.hashes.link, item.hashes.body
