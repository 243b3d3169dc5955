"""Reads and sets how many feeds each reader may add for themselves."""

from db.connection import Connection
from db.errors import DaybriefError
from db.feeds.subscriptions import OwnFeedQuota, load_own_feed_limits_by_user, load_own_feed_quota, set_own_feed_limit
from presentation.services.actors import Actor, User, require_role
from presentation.services.errors import NotFoundError

__all__ = ["MAX_OWN_FEED_LIMIT", "OwnFeedQuota", "change_own_feed_limit", "get_own_feed_quota", "load_own_feed_limits"]

MAX_OWN_FEED_LIMIT = 100_000


def get_own_feed_quota(conn: Connection, user: User) -> OwnFeedQuota:
    return load_own_feed_quota(conn, user.id)


def load_own_feed_limits(conn: Connection, actor: Actor) -> dict[int, int]:
    """Returns each user's limit by user id. It omits usage, which would reveal personal feeds to admins."""
    require_role(actor, "admin")
    return load_own_feed_limits_by_user(conn)


def change_own_feed_limit(conn: Connection, actor: Actor, user_id: int, limit: int | str) -> None:
    """Sets the limit. 0 disables adding. The feeds that the user already has stay, even above the limit."""
    require_role(actor, "admin")
    text = str(limit).strip()
    if not (text.isdecimal() and len(text) < 10 and int(text) <= MAX_OWN_FEED_LIMIT):
        raise DaybriefError(f"A limit of own feeds is a whole number from 0 to {MAX_OWN_FEED_LIMIT:,}.")
    if not set_own_feed_limit(conn, user_id, int(text)):
        raise NotFoundError("account")
