"""Exports feeds as OPML."""

from db.connection import Connection
from db.feeds.feeds import Feed, list_feeds
from db.feeds.visibility import Visibility
from presentation.formats.opml import OpmlOutline, render_opml
from presentation.services.actors import Actor
from presentation.services.category_management import list_categories


def list_exported_feeds(conn: Connection, actor: Actor) -> list[Feed]:
    """Lists every feed that an operator sees, or a plain reader's own. One with no `url` is exported only by name."""
    return [feed for feed in list_feeds(conn, actor.id) if feed.is_own or actor.has_min_role("operator")]


def export_opml(conn: Connection, actor: Actor) -> str:
    exported_feeds, category_display_names = list_exported_feeds(conn, actor), list_categories(conn)
    outlines = [
        OpmlOutline(
            feed.url,
            feed.name,
            feed.folder,
            _build_settings(feed, category_display_names) if feed.can_manage else {},
            feed.site_url or "",
        )
        for feed in exported_feeds
        if feed.url
    ]
    return render_opml(outlines, [feed.name for feed in exported_feeds if not feed.url])


def _build_settings(feed: Feed, category_display_names: dict[str, str]) -> dict[str, str]:
    category = feed.category or ""
    settings = {
        "visibility": "" if feed.visibility == Visibility.SHARED else feed.visibility,
        "category": category_display_names.get(category, category),
        "selector": feed.selector,
        "poll-minutes": str(feed.poll_minutes or ""),
        "feed-text-only": feed.feed_text_only and "true",
        "address-public": feed.address_public and feed.visibility != Visibility.PERSONAL and "true",
        "paused": feed.paused and feed.state != "suspended" and "true",
    }
    return {name: value for name, value in settings.items() if value}
