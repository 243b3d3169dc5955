"""A story's page and an article's page."""

from fastapi import APIRouter, Response

from db.item_kinds import ItemKind
from presentation.formats.links import sanitize_web_url
from presentation.http.errors import require_found
from presentation.services.articles.article_details import (
    ArticleBody,
    ArticleRevision,
    get_article_body,
    get_article_detail,
    get_current_article_id,
)
from presentation.services.articles.article_html import has_leading_picture, render_html_with_media
from presentation.services.articles.pictures import Picture, extract_picture_urls, request_article_pictures
from presentation.services.articles.story_details import get_story_detail, is_story_visible
from presentation.services.articles.withheld_stars import find_withheld_star
from presentation.services.category_management import correct_article_category
from presentation.services.reading.interests import get_interests
from presentation.services.reading.reactions import add_reaction, get_story_reactions
from presentation.web.access_control import OperatorContext, ReaderContext
from presentation.web.forms import FormText
from presentation.web.reading.highlight import highlight_sentences
from presentation.web.reading.picture_serving import MIN_BANNER_WIDTH
from presentation.web.request_context import RequestContext

PLAYER_TYPE_BY_KIND = {"episode": "audio", "video": "video"}

router = APIRouter()


@router.get("/stories/{story_id}")
def show_story(context: ReaderContext, story_id: int) -> Response:
    if not (story := get_story_detail(context.conn, context.user, story_id)):
        require_found(is_story_visible(context.conn, context.user, story_id))
        return context.render("reading/muted_story.html", status=404)
    _record_open_reaction(context, story.lead.id)
    story_reactions = get_story_reactions(context.conn, context.user, story_id)
    return context.render("reading/story.html", story=story, story_reactions=story_reactions)


@router.get("/articles/{article_id}")
def show_article(context: ReaderContext, article_id: int, revision: ArticleRevision = "starred") -> Response:
    if (current_id := get_current_article_id(context.conn, context.user, article_id)) != article_id:
        return context.redirect(f"/articles/{current_id}?{context.request.url.query}".removesuffix("?"))
    if withheld_star := find_withheld_star(context.conn, context.user, article_id):
        return context.render("reading/withheld_star.html", article=withheld_star)
    _record_open_reaction(context, article_id)
    if not (article := get_article_detail(context.conn, context.user, article_id, revision)):
        unanalysed_body = get_article_body(context.conn, context.user, article_id, revision)
        return context.render("reading/unanalysed.html", article=unanalysed_body, revision=revision)
    pictures_by_url = request_article_pictures(context.conn, context.user, article_id)
    return context.render(
        "reading/article.html",
        detail=article,
        revision=revision,
        banner=_select_banner(article.body, pictures_by_url),
        player_type=_select_player_type(article.body, article.list_item.kind),
        body_html=highlight_sentences(
            render_html_with_media(article.body.html, pictures_by_url), article.list_item.summary
        ),
        followed_topics={topic.lower() for topic in get_interests(context.conn, context.user).topics},
        categories=list(context.category_display_names) if context.user.has_min_role("operator") else [],
    )


@router.post("/articles/{article_id}/category")
def handle_correct_category(context: OperatorContext, article_id: int, category: FormText = "") -> Response:
    article_id = get_current_article_id(context.conn, context.user, article_id)
    correct_article_category(context.conn, context.user, article_id, category)
    return context.redirect(
        f"/articles/{article_id}",
        f"Filed under {context.category_display_names.get(category, category)}. Daybrief learns from that.",
    )


def _select_player_type(body: ArticleBody, kind: ItemKind) -> str | None:
    """Returns "audio", "video" or None for the enclosure, by its media type or else by the item's `kind`."""
    player_type = (body.enclosure_type or "").partition("/")[0]
    player_type = player_type if player_type in PLAYER_TYPE_BY_KIND.values() else PLAYER_TYPE_BY_KIND.get(kind, "")
    return player_type if sanitize_web_url(body.enclosure_url) and player_type else None


def _select_banner(body: ArticleBody, pictures_by_url: dict[str, Picture]) -> Picture | None:
    """Returns the lead picture, unless it failed, is below `MIN_BANNER_WIDTH` or would duplicate one in the body."""
    lead_picture = pictures_by_url.get(body.image_url or "")
    if not lead_picture or lead_picture.has_failed or (lead_picture.width or MIN_BANNER_WIDTH) < MIN_BANNER_WIDTH:
        return None
    return (
        None if has_leading_picture(body.html) or lead_picture.url in extract_picture_urls(body.html) else lead_picture
    )


def _record_open_reaction(context: RequestContext, article_id: int) -> None:
    """Records an "open" reaction for a reader's navigation, but not for a prefetch or a reload after an action."""
    headers = context.request.headers
    is_automatic_request = "sec-purpose" in headers or headers.get("sec-fetch-dest", "document") != "document"
    if context.request.method == "GET" and not (is_automatic_request or context.is_script_request or context.notice):
        add_reaction(context.conn, context.user, article_id, "open", context.now)
