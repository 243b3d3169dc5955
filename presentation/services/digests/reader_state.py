"""Loads what a digest's page adds to the snapshot for a signed-in reader: reactions, pictures and live articles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from db.connection import Connection
from db.digests.digests import DigestListItem, list_digests
from db.feeds.pictures import Picture, load_lead_pictures
from db.reading.reactions import ReactionType, load_story_reactions
from db.reading.visible_articles import ArticleListItem
from db.users.accounts import User
from db.users.readers import load_reader_preferences
from presentation.digest.digest_views import load_current_articles
from presentation.formats.digest_view import DigestView

PICTURE_FETCH_WINDOW = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class DigestReaderState:
    """The defaults are the state of a visitor who is not signed in."""

    articles_by_id: Mapping[int, ArticleListItem] = field(default_factory=dict)  # omits those that were pruned
    reactions_by_story_id: Mapping[int, Collection[ReactionType]] = field(default_factory=dict)
    pictures_by_article_id: Mapping[int, Picture] = field(default_factory=dict)
    has_pending_pictures: bool = False
    is_headlines_only: bool = False
    previous_digest: DigestListItem | None = None


def load_digest_reader_state(
    conn: Connection, user: User, digest: DigestView, now: datetime, min_picture_width: int
) -> DigestReaderState:
    article_ids = [
        article_id for story in digest.stories for article_id in (story.lead.id, story.picture_id) if article_id
    ]
    article_ids += [match.article.id for watch in digest.watches for match in watch.matches + watch.muted]
    article_ids += [line.article.id for line in digest.brief_lines]
    articles_by_id = load_current_articles(conn, user.id, article_ids)
    pictures = load_lead_pictures(conn, articles_by_id)
    is_recent = bool(digest.id) and now - digest.made_at < PICTURE_FETCH_WINDOW
    return DigestReaderState(
        articles_by_id=articles_by_id,
        reactions_by_story_id=load_story_reactions(conn, user.id, [story.id for story in digest.stories]),
        pictures_by_article_id={
            article_id: picture for article_id, picture in pictures.items() if (picture.width or 0) >= min_picture_width
        },
        has_pending_pictures=is_recent
        and any(not (picture.is_stored or picture.has_failed) for picture in pictures.values()),
        is_headlines_only=load_reader_preferences(conn, user.id).headlines_only,
        previous_digest=next(iter(list_digests(conn, user.id, digest.day, 1)), None),
    )
