"""Loads a story's details as visible to one reader."""

from collections import defaultdict
from dataclasses import dataclass

from db.connection import Connection
from db.digests.digest_candidates import load_summary_sentences
from db.reading.mutes import load_mutes
from db.reading.preferred_language import find_preferred_language
from db.reading.sources import load_unlisted_sources
from db.reading.visible_articles import (
    ArticleListItem,
    list_story_articles,
    load_article_list_items,
)
from db.users.accounts import User
from presentation.digest.leads import detect_poor_leads
from presentation.digest.novelty import (
    SupplementarySentence,
    select_other_outlet_articles,
    select_supplementary_sentences,
)
from presentation.digest.outlets import count_outlets
from presentation.services.articles.story_timeline import RelatedStory, get_related_stories

MAX_STORY_ARTICLE_COUNT = 200


@dataclass(frozen=True)
class StoryDetail:
    id: int
    lead: ArticleListItem
    articles: list[ArticleListItem]  # including the lead, oldest first
    supplements: list[SupplementarySentence[ArticleListItem]]  # supplements to the lead's summary
    related_stories: list[RelatedStory]

    @property
    def is_multilingual(self) -> bool:
        return any(article.language != self.lead.language for article in self.articles)


def get_article_list_items(conn: Connection, viewer_id: int, article_ids: list[int]) -> list[ArticleListItem]:
    """Loads the articles with summaries, and sets `outlets` to the count on the viewer's page of each story."""
    list_items = load_article_list_items(conn, viewer_id, article_ids, include_summaries=True)
    story_articles = list_story_articles(conn, viewer_id, [article.story_id for article in list_items])
    articles_by_story = defaultdict(list)
    for article in load_mutes(conn, viewer_id).exclude_muted(conn, story_articles):
        articles_by_story[article.story_id].append(article)
    sources = load_unlisted_sources(conn, viewer_id)
    for article in list_items:
        article.feed_id = article.feed_id and sources.resolve_id(article.feed_id)
        article.outlets = count_outlets(articles_by_story[article.story_id][:MAX_STORY_ARTICLE_COUNT])
    return list_items


def get_story_detail(conn: Connection, user: User, story_id: int) -> StoryDetail | None:
    """Loads a story with the articles that the viewer may see and has not muted. Returns None if there are none."""
    visible_articles = list_story_articles(conn, user.id, [story_id], include_summaries=True)
    active_mutes = load_mutes(conn, user.id)
    if not (unmuted_articles := active_mutes.exclude_muted(conn, visible_articles)[:MAX_STORY_ARTICLE_COUNT]):
        return None
    outlet_count = count_outlets(unmuted_articles)
    for article in unmuted_articles:
        article.outlets = outlet_count
    language = (
        find_preferred_language(conn, user.id) if len({article.language for article in unmuted_articles}) > 1 else None
    )
    penalties = [
        (candidate.language != language, candidate.partial, is_poor_lead)
        for candidate, is_poor_lead in zip(unmuted_articles, detect_poor_leads(unmuted_articles), strict=True)
    ]
    lead = unmuted_articles[penalties.index(min(penalties))]
    sentences_by_article = load_summary_sentences(
        conn, [article.id for article in select_other_outlet_articles(lead, unmuted_articles)]
    )
    return StoryDetail(
        lead.story_id,
        lead,
        sorted(unmuted_articles, key=lambda article: (article.published, article.id)),
        select_supplementary_sentences(lead, lead.summary, unmuted_articles, sentences_by_article),
        get_related_stories(conn, user.id, active_mutes, unmuted_articles),
    )


def is_story_visible(conn: Connection, user: User, story_id: int) -> bool:
    """Returns whether `user` may see any of the story's articles, muted or not."""
    return bool(list_story_articles(conn, user.id, [story_id]))
