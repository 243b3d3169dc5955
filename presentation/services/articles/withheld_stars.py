"""Represents a star whose source has become private as an article that has only a headline and an explanation."""

from dataclasses import dataclass
from html import escape

from db.connection import Connection
from db.reading.reactions import delete_reaction
from db.reading.visible_articles import ArticleListItem, FullArticle
from db.reading.withheld_stars import WithheldStar, list_withheld_stars
from db.users.accounts import User
from nlp.language_tags import UNKNOWN_LANGUAGE
from presentation.services.errors import NotFoundError

WITHHELD_REASON = "Its source has been made private, so the text is no longer shown."


@dataclass(slots=True)
class WithheldListItem(ArticleListItem):
    withheld_reason: str = WITHHELD_REASON


def load_withheld_list_items(conn: Connection, viewer_id: int, article_ids: list[int]) -> list[WithheldListItem]:
    return list(map(_build_list_item, list_withheld_stars(conn, viewer_id, article_ids))) if article_ids else []


def load_withheld_full_articles(conn: Connection, viewer_id: int, article_ids: list[int]) -> list[FullArticle]:
    return list(map(_build_full_article, list_withheld_stars(conn, viewer_id, article_ids))) if article_ids else []


def find_withheld_star(conn: Connection, user: User, article_id: int) -> WithheldListItem | None:
    return next(iter(load_withheld_list_items(conn, user.id, [article_id])), None)


def remove_withheld_star(conn: Connection, user: User, article_id: int) -> None:
    """Removes the star. That cannot be undone, because a hidden article cannot be starred."""
    with conn.transaction():
        if not find_withheld_star(conn, user, article_id):
            raise NotFoundError("star")
        delete_reaction(conn, user.id, article_id, "star")


def _build_list_item(star: WithheldStar) -> WithheldListItem:
    return WithheldListItem(
        id=star.article_id,
        title=star.title,
        url=None,
        author=None,
        feed_id=None,
        feed_name=star.source_name,
        site=None,
        published=star.published,
        language=UNKNOWN_LANGUAGE,
        category=None,
        story_id=0,
        reprint=False,
        word_count=0,
        partial=False,
        kind="report",
        publisher=None,
        discussion_url=None,
        duration=None,
        summary_sentences=[],
        is_auto_read=True,
        reactions=["star"],
    )


def _build_full_article(star: WithheldStar) -> FullArticle:
    return FullArticle(
        id=star.article_id,
        title=star.title,
        url=None,
        author=None,
        published=star.published,
        arrived_at=star.starred_at,
        html=f"<p>{escape(WITHHELD_REASON)}</p>",
        image_url=None,
        enclosure_url=None,
        enclosure_type=None,
        feed_id=None,
        feed_name=star.source_name,
        folder=None,
        read=True,
        starred=True,
        source_name=star.source_name,
    )
