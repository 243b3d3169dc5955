"""Imports another feed reader's entries, with their stars and read state, as items that later polls will match."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from crawler.feed.item_cleaning import clean_item
from crawler.feed.item_matching import compute_item_hashes, match_items
from crawler.feed.parsed_feed import FeedHeader, ParsedItem, RawItem
from crawler.jobs.ingest import FeedDiff, ItemChange, ingest_items
from crawler.url_normalization import resolve_url
from db.connection import Connection
from db.feeds.items import Item, list_matching_items
from db.feeds.pictures import enqueue_picture_fetches
from db.feeds.retention import lock_articles
from db.queue.jobs import Claim, Priority
from db.queue.worker_session import WorkerSession
from db.reading.imports import (
    IMPORTED_STARS_FEED_URL,
    ImportEntry,
    ImportResult,
    StarIdentity,
    complete_import_batch,
    find_imported_stars_feed_id,
    find_next_import_batch,
    insert_imported_stars,
    list_items_by_page_hash,
    list_stars_by_title,
)
from db.reading.profile_signals import insert_pending_star_signals
from db.reading.reactions import mark_articles_read, pin_articles_unread


class CleanedEntry(NamedTuple):
    entry: ImportEntry
    parsed_item: ParsedItem
    item: Item


def run_import_job(session: WorkerSession, claims: list[Claim]) -> None:
    """Imports the next batch of a user's uploaded file."""
    user_id = claims[0].subject_id
    batch_id, entries = find_next_import_batch(session.conn, user_id) or (None, [])
    cleaned_entries, result = clean_import_entries(entries)
    with session.commit(claims) as owned_claims:
        if owned_claims and batch_id:
            result.merge(store_import_entries(session.conn, user_id, cleaned_entries))
            complete_import_batch(session.conn, user_id, batch_id, result)


def clean_import_entries(
    entries: Sequence[ImportEntry], feed_url: str | None = None
) -> tuple[list[CleanedEntry], ImportResult]:
    """Cleans `entries` in the same way as feed items. The result's `errors` name the entries that are empty."""
    feed_header = FeedHeader(feed_url or IMPORTED_STARS_FEED_URL, "", None, None, (), lambda source: None)
    cleaned_entries, result = [], ImportResult()
    for entry in entries:
        raw_item = RawItem(
            guid="",
            url=entry.url if feed_url or "://" in entry.url else None,
            title=entry.title,
            dates=[entry.published],
            bodies={entry.html: True},
            authors=[entry.author],
            tags=entry.tags,
            image_url=None,
            enclosure_url=entry.enclosure,
            enclosure_type=entry.enclosure_type,
            duration="",
            comments_url=entry.comments,
            publisher="" if feed_url else entry.outlet,
        )
        if parsed_item := clean_item(raw_item, feed_header):
            if not feed_url:
                parsed_item = replace(parsed_item, publisher_url=resolve_url(entry.outlet_url))
            cleaned_entries.append(
                CleanedEntry(
                    entry,
                    parsed_item,
                    Item(compute_item_hashes(parsed_item, 0), parsed_item.title, parsed_item.url),
                )
            )
        else:
            result.errors.append(f"{entry.place} has no title, link or text.")
    return cleaned_entries, result


def store_import_entries(
    conn: Connection, user_id: int, cleaned_entries: list[CleanedEntry], feed_id: int | None = None
) -> ImportResult:
    """Inserts the entries that `feed_id` lacks, and applies the stars and read state of all. It removes no mark.

    Without `feed_id`, an entry matches any article that `user_id` may see, or else is inserted into that user's
    imported-stars feed. An uploaded file therefore cannot add content to a feed that others read.
    """
    now = datetime.now(UTC)
    with conn.transaction():
        lock_articles(conn)
        article_ids = _find_existing_article_ids(conn, user_id, cleaned_entries, feed_id)
        missing_entries = {
            cleaned_entry.item.hashes: cleaned_entry
            for index, cleaned_entry in enumerate(cleaned_entries)
            if index not in article_ids
        }
        if missing_entries and (
            target_feed_id := feed_id or find_imported_stars_feed_id(conn, user_id, create_if_missing=True)
        ):
            new_ids = _insert_entries(conn, target_feed_id, list(missing_entries.values()), now)
            new_ids_by_hashes = dict(zip(missing_entries, new_ids, strict=True))
            mark_articles_read(
                conn,
                user_id,
                [
                    new_ids_by_hashes[hashes]
                    for hashes, missing in missing_entries.items()
                    if missing.entry.read is None
                ],
                now,
            )
            for index, cleaned_entry in enumerate(cleaned_entries):
                if index not in article_ids:
                    article_ids[index] = new_ids_by_hashes[cleaned_entry.item.hashes]
        stored_entries = [
            (article_id, cleaned_entries[index].entry) for index, article_id in article_ids.items() if article_id
        ]
        mark_articles_read(conn, user_id, [article_id for article_id, entry in stored_entries if entry.read], now)
        pin_articles_unread(conn, user_id, [article_id for article_id, entry in stored_entries if entry.read is False])
        starred_ids = insert_imported_stars(
            conn, user_id, [article_id for article_id, entry in stored_entries if entry.starred]
        )
        insert_pending_star_signals(conn, user_id, starred_ids)
        for article_id in starred_ids:
            enqueue_picture_fetches(conn, article_id, Priority.BACKFILL)
    return ImportResult(added_count=len(missing_entries), existing_count=len(cleaned_entries) - len(missing_entries))


def _find_existing_article_ids(
    conn: Connection, user_id: int, cleaned_entries: list[CleanedEntry], feed_id: int | None
) -> dict[int, int | None]:
    """Maps the index of each entry that is already stored to its article id, which is None if that was pruned."""
    existing_items = _find_existing_items(conn, user_id, cleaned_entries, feed_id)
    article_ids = {index: item.article_id for index, item in enumerate(existing_items) if item}
    if feed_id:
        return article_ids
    # A star outlives its item, and keeps a title and link that the item may have changed since.
    stars_by_title = defaultdict(list)
    for star in list_stars_by_title(conn, user_id, [entry.item.title for entry in cleaned_entries]):
        stars_by_title[star.title].append(star)
    return article_ids | {
        index: star.article_id
        for index, entry in enumerate(cleaned_entries)
        for star in stars_by_title[entry.item.title]
        if _is_same_star(entry.parsed_item, star)
    }


def _is_same_star(parsed_item: ParsedItem, star: StarIdentity) -> bool:
    """Returns whether an entry with the title of `star` is that star. Exports omit links and fractions of seconds."""
    if not parsed_item.published:
        return bool(star.url) and parsed_item.url == star.url
    return parsed_item.url in (None, star.url) and int(parsed_item.published.timestamp()) == int(
        star.published.timestamp()
    )


def _find_existing_items(
    conn: Connection, user_id: int, cleaned_entries: list[CleanedEntry], feed_id: int | None
) -> list[Item | None]:
    """Returns the stored item that matches each entry, or None.

    A starred entry does not match a pruned item, so that its article is inserted again.
    """
    imported_items = [cleaned_entry.item for cleaned_entry in cleaned_entries]
    hashes = [item.hashes for item in imported_items]
    target_feed_id = feed_id or find_imported_stars_feed_id(conn, user_id, create_if_missing=False) or 0
    stored_items = list_matching_items(conn, target_feed_id, hashes)
    if not feed_id:
        stored_items += list_items_by_page_hash(conn, user_id, [item_hashes.page for item_hashes in hashes])
    live_items = list({item.article_id: item for item in stored_items if item.article_id}.values())
    # With few entries, `match_items` cannot tell that links are unique, and may reject an equal link and title.
    items_by_link_and_title = {(item.hashes.link, item.hashes.title): item for item in live_items}
    key_counts = Counter((item_hashes.link, item_hashes.title) for item_hashes in hashes)
    pruned_matches = match_items(imported_items, [item for item in stored_items if not item.article_id])
    return [
        live_match
        or (items_by_link_and_title.get(key) if key[0] and key_counts[key] == 1 else None)
        or (None if cleaned_entry.entry.starred else pruned_match)
        for cleaned_entry, live_match, pruned_match in zip(
            cleaned_entries, match_items(imported_items, live_items), pruned_matches, strict=True
        )
        for key in [(cleaned_entry.item.hashes.link, cleaned_entry.item.hashes.title)]
    ]


def _insert_entries(conn: Connection, feed_id: int, cleaned_entries: list[CleanedEntry], now: datetime) -> list[int]:
    """Ingests `cleaned_entries` as a partial listing, and returns their article ids, which ascend in the same order."""
    insertions = [
        ItemChange(
            parsed_item,
            item,
            previous_item=None,
            has_own_page=False,
            is_imported=True,
            # Starred articles are analysed first, so that the profile is trained on them before the first digest.
            priority=Priority.NORMAL if entry.starred else Priority.BACKFILL,
        )
        for entry, parsed_item, item in reversed(cleaned_entries)
    ]
    return ingest_items(conn, feed_id, FeedDiff(now, is_partial=True, insertions=insertions))[::-1]
