"""Serves stored copies of pictures, so that a reader's browser sends no request to a publisher."""

from fastapi import APIRouter, Response

from presentation.http.picture_responses import serve_picture
from presentation.services.articles.pictures import get_article_picture
from presentation.web.access_control import ReaderContext

MIN_THUMBNAIL_WIDTH = 200
MIN_BANNER_WIDTH = 560

router = APIRouter()


@router.get("/articles/{article_id}/pictures/{picture_id}")
def show_picture(context: ReaderContext, article_id: int, picture_id: int) -> Response:
    return serve_picture(context.conn, get_article_picture(context.conn, context.user, article_id, picture_id))
