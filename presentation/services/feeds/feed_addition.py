"""Adds feeds, for everyone or for one reader.

`owner` is for the command line, which adds on behalf of that account, or of the admins if it is None.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from db.analysis.categories import enqueue_category_refit, list_category_names
from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.feed_urls import has_possible_secret, has_url_credentials
from db.feeds.feeds import (
    Feed,
    NewFeed,
    enqueue_feed_polls,
    find_feed,
    find_feed_ids_by_url,
    insert_feed,
    list_feeds,
    subscribe_owners_to_opt_in_feeds,
)
from db.feeds.personal_feeds import (
    ensure_personal_feed,
    find_personal_feed_id,
    find_subscribed_feed_id,
    restart_personal_feeds,
    share_personal_feed,
)
from db.feeds.retention import lock_articles
from db.feeds.subscriptions import NewSubscription, load_own_feed_quota, upsert_subscription
from db.feeds.url_secrets import sync_withheld_articles
from db.feeds.visibility import Visibility
from db.queue.jobs import Priority
from presentation.formats.opml import MAX_OPML_BYTES, OpmlOutline, parse_opml
from presentation.services.actors import Actor, User, require_role
from presentation.services.category_management import create_category, validate_category
from presentation.services.errors import PermissionDeniedError
from presentation.services.feeds.feed_url_parser import parse_feed_url
from presentation.services.feeds.starters import load_starter_sets
from presentation.services.feeds.validation import (
    normalize_folder_path,
    normalize_title,
    parse_poll_minutes,
    parse_visibility,
    validate_selector,
)

__all__ = [
    "MAX_OPML_BYTES",
    "AddedFeed",
    "BulkAddResult",
    "FeedEntry",
    "Rejection",
    "add_all_feeds",
    "add_feed",
    "add_feeds",
    "import_opml",
    "list_starter_entries",
]

MAX_URGENT_FEED_COUNT = 10  # a user waits for this many first polls; more are a bulk import


@dataclass(frozen=True, slots=True)
class FeedEntry:
    """A feed to add. `url` may be a site on which to discover the feed."""

    url: str
    title: str = ""
    folder: str = ""
    visibility: str | None = None  # None is shared for an operator, and personal for a plain reader
    category: str | None = None
    selector: str = ""
    poll_minutes: int | str = ""
    feed_text_only: bool = False
    address_public: bool = False
    paused: bool = False


@dataclass(frozen=True, slots=True)
class AddedFeed:
    feed: Feed
    is_new: bool  # False if the actor could already see the feed


@dataclass(frozen=True, slots=True)
class Rejection:
    index: int  # of the entry
    message: str


@dataclass(frozen=True, slots=True)
class BulkAddResult:
    added_feeds: list[Feed]
    existing_feeds: list[Feed]
    rejections: list[Rejection]


def add_feed(
    conn: Connection, actor: Actor, entry: FeedEntry, *, priority: int | None = None, owner: User | None = None
) -> AddedFeed:
    """Adds a feed and enqueues its first poll."""
    with conn.transaction():
        batch = _FeedBatch(conn, actor, owner)
        batch.add_entry(entry)
        [added_feed] = batch.finish(priority)
        return added_feed


def add_all_feeds(
    conn: Connection, actor: Actor, entries: Sequence[FeedEntry], *, owner: User | None = None
) -> list[AddedFeed]:
    """Adds every entry, or none if one is invalid."""
    with conn.transaction():
        batch = _FeedBatch(conn, actor, owner)
        for number, entry in enumerate(entries, 1):
            try:
                batch.add_entry(entry)
            except PermissionDeniedError:
                raise
            except DaybriefError as error:
                raise DaybriefError(f"Address {number} of {len(entries)}: {error} Nothing was added.") from None
        return batch.finish()


def add_feeds(
    conn: Connection, actor: Actor, entries: Sequence[FeedEntry], *, owner: User | None = None
) -> BulkAddResult:
    """Adds each valid entry that the reader's limit allows, and reports the others."""
    with conn.transaction():
        batch, rejections = _FeedBatch(conn, actor, owner), []
        for index, entry in enumerate(entries):
            try:
                batch.add_entry(entry)
            except PermissionDeniedError:
                raise
            except DaybriefError as error:
                rejections.append(Rejection(index, str(error)))
        return _build_bulk_result(batch.finish(), rejections)


def import_opml(
    conn: Connection,
    actor: Actor,
    data: bytes,
    *,
    folder: str = "",
    category: str | None = None,
    visibility: str | None = None,
    owner: User | None = None,
) -> BulkAddResult:
    """Adds the feeds of an OPML file inside `folder`. `category` and `visibility` override the file's values."""
    outlines = parse_opml(data)
    category = validate_category(conn, category) if category else None
    visibility = parse_visibility(visibility) if visibility else None
    with conn.transaction():
        batch, rejections = _FeedBatch(conn, actor, owner), []
        for index, outline in enumerate(outlines):
            try:
                entry = _build_outline_entry(conn, actor, outline, category, visibility)
                batch.add_entry(replace(entry, folder=f"{folder} / {outline.folder}"))
            except PermissionDeniedError:
                raise
            except DaybriefError as error:
                rejections.append(Rejection(index, f"{normalize_title(outline.title) or f'Feed {index + 1}'}: {error}"))
        return _build_bulk_result(batch.finish(Priority.BACKFILL), rejections)


def list_starter_entries(
    conn: Connection,
    actor: Actor,
    keys: Sequence[str],
    *,
    folder: str = "",
    category: str | None = None,
    visibility: str | None = None,
) -> list[FeedEntry]:
    """Lists the feeds of the starter sets in `keys`. By default each set is a folder and labels its own category."""
    category_names = list_category_names(conn) if _can_label_feed(actor, visibility) else []
    return [
        FeedEntry(
            feed.url,
            feed.title,
            folder or starter_set.name,
            visibility,
            category or (starter_set.category if starter_set.category in category_names else None),
        )
        for starter_set in load_starter_sets()
        if starter_set.key in keys
        for feed in starter_set.feeds
    ]


def _can_label_feed(actor: Actor, visibility: str | None) -> bool:
    return actor.has_min_role("operator") and visibility != Visibility.PERSONAL


def _build_outline_entry(
    conn: Connection, actor: Actor, outline: OpmlOutline, category: str | None, visibility: str | None
) -> FeedEntry:
    """Reads the `daybrief:` attributes of `outline`, skipping those that `actor` may not set."""
    settings = outline.settings
    allowed_visibilities = list(Visibility) if actor.has_min_role("operator") else [Visibility.PRIVATE]
    if not visibility and settings.get("visibility") in allowed_visibilities:
        visibility = settings["visibility"]
    if not category and settings.get("category") and _can_label_feed(actor, visibility):
        try:
            category = validate_category(conn, settings["category"])
        except DaybriefError:
            category = create_category(conn, actor, settings["category"])
    return FeedEntry(
        outline.url,
        title="" if outline.title == parse_feed_url(outline.url).host else outline.title,  # the host is a placeholder
        visibility=visibility,
        category=category,
        selector=settings.get("selector", ""),
        poll_minutes=settings.get("poll-minutes", ""),
        feed_text_only=settings.get("feed-text-only") == "true",
        address_public=settings.get("address-public") == "true",
        paused=settings.get("paused") == "true",
    )


def _build_bulk_result(results: list[AddedFeed], rejections: list[Rejection]) -> BulkAddResult:
    return BulkAddResult(
        [result.feed for result in results if result.is_new],
        [result.feed for result in results if not result.is_new],
        rejections,
    )


class _FeedBatch:
    """Adds feeds within one transaction. An entry that raises `DaybriefError` has written nothing."""

    def __init__(self, conn: Connection, actor: Actor, owner: User | None) -> None:
        self._conn, self._actor = conn, actor
        self._owner = actor if isinstance(actor, User) else owner
        self._owner_id = self._owner.id if self._owner else None
        self._results: list[tuple[int, bool]] = []  # a feed id, and whether it is new
        self._personal_feed_ids: list[int] = []
        lock_articles(conn)
        self._quota = load_own_feed_quota(conn, self._owner_id or 0)
        self._own_feed_count = self._quota.used_count

    def add_entry(self, entry: FeedEntry) -> None:
        new_feed = self._validate_entry(entry)
        if new_feed.visibility != Visibility.PERSONAL and self._actor.has_min_role("operator"):
            self._results.append(self._add_operator_feed(new_feed))
        elif self._owner:
            self._results.append(self._add_own_feed(self._owner, new_feed))
        else:
            raise DaybriefError("A personal feed needs a reader. Name one with --owner.")

    def finish(self, priority: int | None = None) -> list[AddedFeed]:
        """Enqueues the first polls, and returns one result for each accepted entry."""
        conn, new_feed_ids = self._conn, [feed_id for feed_id, is_new in self._results if is_new]
        if priority is None:
            priority = Priority.URGENT if len(self._results) <= MAX_URGENT_FEED_COUNT else Priority.BACKFILL
        subscribe_owners_to_opt_in_feeds(conn, new_feed_ids)
        enqueue_feed_polls(conn, new_feed_ids, priority)
        restart_personal_feeds(conn, self._personal_feed_ids, priority)
        feed_ids = [feed_id for feed_id, _ in self._results]
        feeds_by_id = {feed.id: feed for feed in list_feeds(conn, self._owner_id, feed_ids)}
        return [AddedFeed(feeds_by_id[feed_id], is_new) for feed_id, is_new in self._results]

    def _validate_entry(self, entry: FeedEntry) -> NewFeed:
        feed_url = parse_feed_url(entry.url)
        if entry.visibility:
            visibility = parse_visibility(entry.visibility)
        elif self._actor.has_min_role("operator"):
            visibility = Visibility.PRIVATE if has_url_credentials(feed_url.url) else Visibility.SHARED
        else:
            visibility = Visibility.PERSONAL
        if entry.category or visibility in (Visibility.SHARED, Visibility.OPT_IN):
            require_role(self._actor, "operator")
        if entry.category and visibility == Visibility.PERSONAL:
            raise DaybriefError("A personal feed cannot have a category, because that would apply to other readers.")
        return NewFeed(
            feed_url,
            normalize_title(entry.title),
            normalize_folder_path(entry.folder),
            visibility,
            validate_category(self._conn, entry.category) if entry.category else None,
            validate_selector(entry.selector),
            parse_poll_minutes(entry.poll_minutes),
            entry.feed_text_only,
            entry.address_public,
            entry.paused,
        )

    def _add_operator_feed(self, new_feed: NewFeed) -> tuple[int, bool]:
        conn, url = self._conn, new_feed.parsed_url.url
        if existing_id := find_feed_ids_by_url(conn, [url], self._owner_id)[0]:
            return existing_id, False
        if new_feed.visibility == Visibility.PRIVATE or not (personal_id := find_personal_feed_id(conn, url)):
            return insert_feed(conn, new_feed, self._owner_id), True
        share_personal_feed(conn, personal_id, new_feed, self._owner_id)
        sync_withheld_articles(conn, personal_id)
        if new_feed.category:
            enqueue_category_refit(conn)
        return personal_id, True

    def _add_own_feed(self, reader: User, new_feed: NewFeed) -> tuple[int, bool]:
        conn, url = self._conn, new_feed.parsed_url.url
        if subscribed_id := find_subscribed_feed_id(conn, reader.id, url):
            return subscribed_id, False
        has_capacity = self._own_feed_count < self._quota.limit
        subscription = NewSubscription(url, new_feed.title, new_feed.folder)
        if existing_id := find_feed_ids_by_url(conn, [url], reader.id)[0]:
            existing_feed = find_feed(conn, existing_id, reader.id)
            if existing_feed and not existing_feed.is_own:
                # Following a feed that the reader can already see needs no capacity.
                upsert_subscription(
                    conn, reader.id, existing_id, replace(subscription, added_url=url if has_capacity else None)
                )
                self._own_feed_count += has_capacity
            return existing_id, False
        if not has_capacity:
            raise DaybriefError(
                f"You can have {self._quota.limit:,} feeds of your own. Remove one, or ask an admin for more."
                if self._quota.limit
                else "Feeds of your own are turned off for your account. An admin can turn them on."
            )
        if new_feed.visibility == Visibility.PRIVATE or has_possible_secret(url):
            private_feed = replace(new_feed, title="", folder="", visibility=Visibility.PRIVATE)
            feed_id = insert_feed(conn, private_feed, reader.id)
        else:
            feed_id = ensure_personal_feed(conn, new_feed.parsed_url)
            subscription = replace(subscription, paused=new_feed.paused)
            self._personal_feed_ids.append(feed_id)
        upsert_subscription(conn, reader.id, feed_id, subscription)
        self._own_feed_count += 1
        return feed_id, True
