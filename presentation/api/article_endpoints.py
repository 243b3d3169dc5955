from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, Field

from presentation.api import schemas
from presentation.api.api_context import MAX_API_ID, PathId, ReaderApiContext, require_resource
from presentation.services.articles.article_details import ArticleRevision, get_article_detail
from presentation.services.articles.article_html import render_html_without_media
from presentation.services.articles.pictures import extract_picture_urls
from presentation.services.articles.story_details import get_story_detail
from presentation.services.articles.withheld_stars import find_withheld_star
from presentation.services.reading.article_lists import ARTICLE_PAGE_SIZE, ArticleFilter, list_latest_articles
from presentation.services.reading.search import search_articles
from presentation.services.reading.search_query import MAX_QUERY_LENGTH

router = APIRouter(tags=["Stories and articles"])


class ArticleFilterModel(schemas.RequestModel):
    category: str | None = None
    feed_id: int | None = Field(None, ge=1, le=MAX_API_ID, description="One feed, in place of all that you follow.")
    language: str | None = Field(None, description="An ISO 639-1 code.")
    starred: bool = Field(False, description="Only your starred articles, whatever has become of their feeds.")
    since: AwareDatetime | None = Field(None, description="Published at this time or later.")
    until: AwareDatetime | None = Field(None, description="Published before this time.")

    def to_filter(self) -> ArticleFilter:
        return ArticleFilter(**self.model_dump(include=set(vars(ArticleFilter()))))


class ArticleListQuery(ArticleFilterModel):
    unread: bool = Field(False, description="Only those that you have not read.")
    after: str | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(ARTICLE_PAGE_SIZE, ge=1, le=100)


class ArticleSearchQuery(ArticleListQuery):
    q: str = Field(
        min_length=1,
        max_length=MAX_QUERY_LENGTH,
        description='Words that must all occur. It may also hold `"a phrase"`, `-exclusions` and `OR`.',
    )


@router.get("/stories/{story_id}", name="get_story")
def get_story_endpoint(context: ReaderApiContext, story_id: PathId) -> schemas.Story:
    """Every outlet's headline and summary of one event, what others add, and how it got here."""
    return schemas.Story.model_validate(
        require_resource(get_story_detail(context.conn, context.user, story_id), "story")
    )


@router.get("/articles", name="list_articles")
def list_articles_endpoint(
    context: ReaderApiContext, params: Annotated[ArticleListQuery, Query()]
) -> schemas.EntryPage:
    """The articles of the feeds that you follow, newest first, less what you have muted."""
    page = list_latest_articles(context.conn, context.user, params.to_filter(), after=params.after, limit=params.limit)
    return schemas.EntryPage.model_validate(page)


@router.get("/articles/{article_id}", name="get_article")
def get_article_endpoint(
    context: ReaderApiContext,
    article_id: PathId,
    revision: Annotated[
        ArticleRevision,
        Query(description="`latest` gives a later edit of an article that you starred, with no summary."),
    ] = "starred",
) -> schemas.Article:
    """An article with its full text, as you starred it if you did. Fetching it does not mark it read."""
    if withheld_star := find_withheld_star(context.conn, context.user, article_id):
        return schemas.Article(
            **dict(schemas.Entry.model_validate(withheld_star)),
            text="",
            html="",
            pictures=[],
            summary_offsets=[],
            phrases=[],
            enclosure_url=None,
            has_later_edit=False,
        )
    article = require_resource(get_article_detail(context.conn, context.user, article_id, revision), "article")
    return schemas.Article(
        **dict(schemas.Entry.model_validate(article.list_item)),
        text=article.body.text,
        html=render_html_without_media(article.body.html),
        pictures=extract_picture_urls(article.body.html),
        summary_offsets=[schemas.Span(start=start, end=end) for start, end in article.summary_offsets],
        phrases=article.body.phrases,
        enclosure_url=article.body.enclosure_url,
        has_later_edit=article.body.has_later_edit,
    )


@router.get("/search", name="search_articles")
def search_articles_endpoint(
    context: ReaderApiContext, params: Annotated[ArticleSearchQuery, Query()]
) -> schemas.HitPage:
    """Full-text search, newest first. Words are stemmed in each article's language."""
    page = search_articles(
        context.conn, context.user, params.q, params.to_filter(), after=params.after, limit=params.limit
    )
    return schemas.HitPage.model_validate(page)
