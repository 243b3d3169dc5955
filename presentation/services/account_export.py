"""Exports everything that Daybrief stores about a user."""

from dataclasses import replace

import orjson

from db.connection import Connection
from db.digests.digests import load_recent_digests
from db.digests.mail_preferences import load_mail_preferences
from db.feeds.feeds import Feed
from db.reading.filters import list_item_filters
from db.reading.interests import load_reader_interests
from db.reading.mutes import Mutes
from db.reading.profile_signals import ProfileSignal, list_profile_signals
from db.reading.reactions import export_reactions
from db.users.accounts import User
from db.users.api_tokens import list_api_tokens
from db.users.readers import load_reader_preferences
from presentation.digest.digest_views import filter_visible_digests
from presentation.i18n.messages import render_message
from presentation.services.briefings.briefing_digests import load_sent_digests
from presentation.services.briefings.briefings import list_own_briefings
from presentation.services.briefings.recipients import list_recipients
from presentation.services.briefings.watches import list_own_watches
from presentation.services.feeds.feed_queries import list_feeds, list_folder_paths

EXPORTED_FILTER_FIELDS = ("action", "field", "phrases", "feed_id", "folder")


def export_account(conn: Connection, user: User) -> bytes:
    """Returns the user's data as JSON, without the secrets of their tokens, links and webhooks."""
    feeds = list_feeds(conn, user)
    account_data = {
        "account": {"email": user.email, "name": user.name, "role": user.role, "created_at": user.created_at},
        "preferences": load_reader_preferences(conn, user.id),
        "interests": load_reader_interests(conn, user.id),
        "feeds": [
            _serialize_subscription(feed)
            for feed in feeds
            if feed.choice or feed.own_title or feed.folder != feed.default_folder
        ],
        "watches": [replace(watch, webhook=None) for watch in list_own_watches(conn, user)],
        "briefings": [
            {
                "settings": replace(briefing, atom_secret=None, share_secret=None),
                "recipients": [
                    recipient.email for recipient in list_recipients(conn, user, briefing.id) if recipient.email
                ],
                "digests": load_sent_digests(conn, user, briefing.id, None),
            }
            for briefing in list_own_briefings(conn, user)
        ],
        "filters": [
            {name: getattr(item_filter, name) for name in EXPORTED_FILTER_FIELDS}
            for item_filter in list_item_filters(conn, user.id)
        ],
        "reactions": export_reactions(conn, user.id),
        "learned": [_serialize_signal(signal) for signal in list_profile_signals(conn, user.id)],
        "digests": filter_visible_digests(conn, user.id, load_recent_digests(conn, user.id, None), Mutes()),
        "own_feeds": [_serialize_feed(feed) for feed in feeds if feed.is_own or feed.owner_id == user.id],
        "folders": list_folder_paths(conn, user),
        "mail": load_mail_preferences(conn, user.id),
        "tokens": list_api_tokens(conn, user.id),
    }
    return orjson.dumps(account_data, option=orjson.OPT_INDENT_2)


def _serialize_signal(signal: ProfileSignal) -> dict[str, object]:
    return {
        "kind": signal.reaction_type,
        "made_at": signal.created_at,
        "title": signal.title,
        "category": signal.category,
        "keywords": signal.keywords,
    }


def _serialize_subscription(feed: Feed) -> dict[str, object]:
    return {
        "id": feed.id,
        "name": feed.name,
        "folder": feed.folder,
        "opt_in": feed.visibility == "opt-in",
        "choice": feed.choice,
        "followed": feed.followed,
    }


def _serialize_feed(feed: Feed) -> dict[str, object]:
    return {
        "id": feed.id,
        "name": feed.name,
        "url": feed.url,
        "host": feed.host,
        "site_url": feed.site_url,
        "custom_title": feed.custom_title,
        "folder": feed.folder,
        "visibility": feed.visibility,
        "held_back": feed.previous_visibility,
        "address_public": feed.address_public,
        "owner_id": feed.owner_id,
        "category": feed.category,
        "language": feed.language,
        "feed_text_only": feed.feed_text_only,
        "selector": feed.selector,
        "poll_minutes": feed.poll_minutes,
        "paused": feed.paused,
        "state": feed.state,
        "health": render_message(feed.health),
        "failures": feed.failures,
        "items_per_day": feed.items_per_day,
        "polled_at": feed.polled_at,
        "succeeded_at": feed.succeeded_at,
        "next_poll": feed.next_poll,
        "owned": feed.is_owned,
    }
