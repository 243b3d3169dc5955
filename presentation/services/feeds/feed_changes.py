"""Changes a feed's settings, and pauses, resumes and refreshes feeds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from psycopg.errors import UniqueViolation

from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.feed_urls import FeedUrl, has_url_credentials, mask_url_credentials
from db.feeds.feeds import (
    Feed,
    enqueue_feed_polls,
    pause_feed,
    resume_feed,
    set_feed_url,
    sync_personal_feed_polling,
    update_feed,
)
from db.feeds.hosts import load_host_status
from db.feeds.personal_feeds import detach_subscribers, find_subscribed_feed_id, restart_personal_feeds
from db.feeds.removal import delete_personal_subscription
from db.feeds.retention import lock_articles
from db.feeds.subscriptions import clear_added_url, move_feed_references, set_own_title, set_subscription_paused
from db.feeds.url_secrets import has_leaked_url_secret, sync_withheld_articles
from db.feeds.visibility import Visibility
from db.queue.jobs import JobType, Priority
from presentation.i18n.feed_health import LEAKED_SECRET_MESSAGE
from presentation.i18n.formatting import format_duration
from presentation.services.actors import Actor, User, require_role
from presentation.services.category_management import validate_category
from presentation.services.feeds.feed_addition import FeedEntry, add_feed
from presentation.services.feeds.feed_queries import get_feed, get_managed_feeds
from presentation.services.feeds.feed_url_parser import parse_feed_url
from presentation.services.feeds.folders import can_change_defaults, move_feeds
from presentation.services.feeds.validation import (
    normalize_title,
    parse_poll_minutes,
    parse_visibility,
    validate_selector,
)
from presentation.services.reading.interests import change_feed_choice

__all__ = ["FeedChanges", "change_feed", "declare_urls_public", "move_feeds", "refresh_feeds", "set_feeds_paused"]

OWNER_ONLY_MESSAGE = (
    "Only the operator who added a feed may change its address, declare that public, or make the feed private."
)


@dataclass(frozen=True, slots=True)
class FeedChanges:
    """None leaves a field unchanged. An empty title, folder, category, selector or poll interval clears it."""

    title: str | None = None
    folder: str | None = None
    category: str | None = None
    visibility: str | None = None
    feed_text_only: bool | None = None
    selector: str | None = None
    poll_minutes: int | str | None = None
    url: str | None = None
    address_public: bool | None = None
    paused: bool | None = None


def change_feed(conn: Connection, actor: Actor, feed_id: int, changes: FeedChanges) -> Feed:
    """Applies `changes` and returns the feed, which has a new id if a personal feed's URL changed.

    An operator's title and folder are the defaults. A plain reader's, or a personal feed's, are the actor's own.
    """
    try:
        with conn.transaction():
            lock_articles(conn)
            feed = get_feed(conn, actor, feed_id)
            if replace(changes, title=None, folder=None) != FeedChanges():
                get_managed_feeds(conn, actor, [feed_id])
            if isinstance(actor, User) and feed.visibility == Visibility.PERSONAL:
                feed = _change_personal_feed(conn, actor, feed, changes)
            elif feed.can_manage:
                _change_settings(conn, actor, feed, changes)
            if changes.title is not None and actor.id:
                own_title = "" if can_change_defaults(actor, feed) else normalize_title(changes.title)
                set_own_title(conn, actor.id, [feed.id], own_title)
            if changes.folder is not None:
                move_feeds(conn, actor, [feed.id], changes.folder)
            if changes.paused is not None:
                set_feeds_paused(conn, actor, [feed.id], changes.paused)
            return get_feed(conn, actor, feed.id)
    except UniqueViolation:
        raise DaybriefError("Another feed has that address already. Remove one of the two.") from None


def _parse_changed_url(feed: Feed, raw_url: str | None) -> FeedUrl | None:
    """Returns None if `raw_url` is empty or repeats the URL as it is shown, with its masks."""
    if not raw_url or raw_url.strip() == mask_url_credentials(feed.url or ""):
        return None
    if "***@" in raw_url or (feed.is_orphaned and "***" in raw_url):
        raise DaybriefError("The address's user name and password are hidden here. Type them in place of the stars.")
    feed_url = parse_feed_url(raw_url)
    return None if feed_url.url == feed.url else feed_url


def _change_personal_feed(conn: Connection, user: User, feed: Feed, changes: FeedChanges) -> Feed:
    """Other readers may have the same row, so a new URL or visibility moves the user to another feed."""
    if changes.category or changes.selector or changes.feed_text_only or parse_poll_minutes(changes.poll_minutes or 0):
        raise DaybriefError(
            "A personal feed has no category, selector, poll interval or text setting. Make it private to set one."
        )
    new_url, visibility = _parse_changed_url(feed, changes.url), changes.visibility or feed.visibility
    url = new_url.url if new_url else feed.url or ""
    if visibility == Visibility.PERSONAL and (not new_url or find_subscribed_feed_id(conn, user.id, url) == feed.id):
        return feed
    clear_added_url(conn, user.id, feed.id)  # frees its share of the limit
    entry = FeedEntry(url, feed.own_title, feed.folder, visibility, paused=feed.paused and feed.state != "stopped")
    new_feed = add_feed(conn, user, entry).feed
    if new_feed.id != feed.id:
        change_feed_choice(conn, user, new_feed.id, feed.choice or "follow")
        move_feed_references(conn, user.id, feed.id, new_feed.id)
        delete_personal_subscription(conn, user.id, feed.id)
    return new_feed


def _change_settings(conn: Connection, actor: Actor, feed: Feed, changes: FeedChanges) -> None:
    new_url = _parse_changed_url(feed, changes.url)
    visibility = parse_visibility(changes.visibility) if changes.visibility not in (None, "", feed.visibility) else None
    if visibility or changes.category not in (None, feed.category or ""):
        require_role(actor, "operator")
    if visibility == Visibility.PERSONAL:
        raise DaybriefError("A feed is personal only if a reader adds it for themselves. Make this one private.")
    if new_url and not visibility and has_url_credentials(new_url.url) > has_url_credentials(feed.url or ""):
        visibility = Visibility.PRIVATE
    is_public_flag_changed = changes.address_public not in (None, feed.address_public)
    if new_url or is_public_flag_changed or visibility == Visibility.PRIVATE:
        if not feed.is_owned:
            raise DaybriefError(OWNER_ONLY_MESSAGE)
        if feed.is_orphaned and actor.id and not new_url:
            raise DaybriefError("Its address may hold a secret of a deleted account. Give it a new address first.")
    is_url_public = feed.address_public and not new_url if changes.address_public is None else changes.address_public
    is_restored = is_url_public and actor.has_min_role("operator")
    new_visibility = visibility or (feed.previous_visibility if is_restored else None)
    has_default_title = changes.title is not None and can_change_defaults(actor, feed)
    updated_feed = replace(
        feed,
        custom_title=normalize_title(changes.title or "") if has_default_title else feed.custom_title,
        owner_id=None if feed.is_orphaned and new_url else feed.owner_id,
        category=feed.category if changes.category is None else _validate_optional_category(conn, changes.category),
        visibility=new_visibility or feed.visibility,
        feed_text_only=feed.feed_text_only if changes.feed_text_only is None else changes.feed_text_only,
        selector=feed.selector if changes.selector is None else validate_selector(changes.selector),
        poll_minutes=feed.poll_minutes if changes.poll_minutes is None else parse_poll_minutes(changes.poll_minutes),
        address_public=is_url_public,
        previous_visibility=None if new_visibility else feed.previous_visibility,
    )
    is_private = updated_feed.visibility == Visibility.PRIVATE
    if is_private and feed.visibility != Visibility.PRIVATE:
        detach_subscribers(conn, feed.id)
    update_feed(conn, feed, updated_feed)
    may_expose_secret = feed.visibility == Visibility.PRIVATE or is_public_flag_changed
    if may_expose_secret and not is_private and has_leaked_url_secret(conn, feed.id):
        raise DaybriefError(f"{LEAKED_SECRET_MESSAGE}, so it can be shared only while its address is declared public.")
    if new_visibility or is_public_flag_changed:
        sync_withheld_articles(conn, feed.id)
    if new_url:
        set_feed_url(conn, feed.id, new_url)


def _validate_optional_category(conn: Connection, name: str) -> str | None:
    return validate_category(conn, name) if name else None


def declare_urls_public(conn: Connection, actor: Actor, feed_ids: Iterable[int]) -> None:
    """Declares that the feeds' URLs hold no secret, which restores the visibility of any that was made private."""
    with conn.transaction():
        for feed_id in feed_ids:
            change_feed(conn, actor, feed_id, FeedChanges(address_public=True))


def set_feeds_paused(conn: Connection, actor: Actor, feed_ids: Iterable[int], is_paused: bool) -> None:
    """Pauses or resumes polling. A personal feed is paused for `actor` alone, who then does not follow it."""
    with conn.transaction():
        lock_articles(conn)
        for feed in get_managed_feeds(conn, actor, feed_ids):
            if feed.visibility != Visibility.PERSONAL or not actor.id:
                (pause_feed if is_paused else resume_feed)(conn, feed.id)
                continue
            set_subscription_paused(conn, actor.id, feed.id, is_paused)
            sync_personal_feed_polling(conn, [feed.id])
            if feed.paused and not is_paused:
                restart_personal_feeds(conn, [feed.id], Priority.URGENT)


def refresh_feeds(conn: Connection, actor: Actor, feed_ids: Iterable[int]) -> str:
    """Enqueues a poll of each feed that is not paused. Returns a notice of the first throttled host, or ""."""
    active_feeds = [feed for feed in get_managed_feeds(conn, actor, feed_ids) if not feed.paused]
    enqueue_feed_polls(conn, [feed.id for feed in active_feeds], Priority.URGENT)
    for host in dict.fromkeys(feed.host for feed in active_feeds):
        if (host_status := load_host_status(conn, host, JobType.POLL)).throttled_until:
            delay_text = format_duration(host_status.wait_seconds)
            return f"{host} has asked to be left alone, so the feed will be checked in {delay_text}."
    return ""
