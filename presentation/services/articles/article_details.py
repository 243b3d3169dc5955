"""Loads articles with their text, as visible to one reader. Mutes do not apply to an article requested by id."""

from dataclasses import dataclass, replace
from typing import Literal

from db.connection import Connection
from db.feeds.merged_articles import resolve_article_id, resolve_article_ids
from db.reading.sources import UnlistedSources, load_unlisted_sources
from db.reading.visible_articles import (
    ArticleBody,
    ArticleListItem,
    FullArticle,
    find_article_body,
    is_article_visible,
    load_full_articles,
)
from db.users.accounts import User
from presentation.services.articles.story_details import get_article_list_items
from presentation.services.articles.withheld_stars import load_withheld_full_articles
from presentation.services.errors import NotFoundError

__all__ = ["ArticleBody", "FullArticle"]

ArticleRevision = Literal["starred", "latest"]  # they differ only if the article was edited after it was starred


@dataclass(frozen=True)
class ArticleDetail:
    list_item: ArticleListItem
    body: ArticleBody
    is_imported: bool  # `list_item.feed_id` is the reader's imported stars, not a feed

    @property
    def summary_offsets(self) -> list[tuple[int, int]]:
        """The sorted (start, end) offsets of the summary sentences in the text, except those that an edit moved."""
        sentences = self.list_item.summary_sentences
        return sorted(
            (sentence["start"], sentence["end"])
            for sentence in sentences
            if self.body.text[sentence["start"] : sentence["end"]] == sentence["text"]
        )


def get_current_article_id(conn: Connection, user: User, article_id: int) -> int:
    """Returns the id of the article that `article_id` was merged into, if `user` may see that, else `article_id`."""
    current_id = resolve_article_id(conn, article_id)
    return current_id if current_id == article_id or is_article_visible(conn, user.id, current_id) else article_id


def get_article_detail(
    conn: Connection, user: User, article_id: int, revision: ArticleRevision = "starred"
) -> ArticleDetail | None:
    """Returns None if the article is hidden from `user` or has not been analysed."""
    list_items = get_article_list_items(conn, user.id, [article_id])
    body = find_article_body(conn, user.id, article_id, use_latest_revision=revision == "latest")
    if not (list_items and body):
        return None
    [list_item] = list_items
    if revision == "latest" and body.has_later_edit:
        # The list item describes the starred revision.
        word_count = len(body.text.split())
        list_item = replace(list_item, title=body.title, url=body.url, word_count=word_count, summary_sentences=[])
    return ArticleDetail(list_item, body, list_item.feed_id in load_unlisted_sources(conn, user.id).saved_ids)


def get_article_body(
    conn: Connection, user: User, article_id: int, revision: ArticleRevision = "starred"
) -> ArticleBody:
    if not (body := find_article_body(conn, user.id, article_id, use_latest_revision=revision == "latest")):
        raise NotFoundError("article")
    return body


def get_full_articles(conn: Connection, user: User, article_ids: list[int]) -> list[FullArticle]:
    """Returns the articles that `user` may see and their withheld stars, in the order of `article_ids`.

    An article requested by a merged id has that id, which is the one that the client has stored.
    """
    articles_by_id = {article.id: article for article in load_full_articles(conn, user.id, article_ids)}
    current_ids = resolve_article_ids(conn, article_ids)
    missing_ids = list(set(current_ids.values()).difference(articles_by_id))
    articles_by_id |= {article.id: article for article in load_withheld_full_articles(conn, user.id, missing_ids)}
    sources = load_unlisted_sources(conn, user.id)
    return [
        article._replace(id=requested_id, feed_id=_resolve_listed_feed_id(sources, article.feed_id))
        for requested_id, current_id in current_ids.items()
        if (article := articles_by_id.get(current_id))
    ]


def _resolve_listed_feed_id(sources: UnlistedSources, source_id: int | None) -> int | None:
    return None if source_id is None or source_id in sources.saved_ids else sources.resolve_id(source_id)
