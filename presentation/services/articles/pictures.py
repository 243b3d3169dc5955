"""Authorises access to the stored copies of articles' pictures, and requests those that are missing."""

import hmac

from db.connection import Connection
from db.feeds.merged_articles import resolve_article_id
from db.feeds.pictures import (
    Picture,
    PictureContent,
    enqueue_picture_fetches,
    extract_picture_urls,
    find_picture,
    find_picture_content,
)
from db.queue.jobs import Priority
from db.reading.visible_articles import find_article_body, is_article_visible
from db.users.accounts import User
from db.users.api_tokens import UrlSigner, find_url_signer_by_token_id
from presentation.services.errors import NotFoundError

__all__ = ["Picture", "PictureContent", "extract_picture_urls"]


def request_article_pictures(conn: Connection, user: User, article_id: int) -> dict[str, Picture]:
    """Returns the article's pictures by URL, and enqueues fetches for those that are not stored."""
    if not is_article_visible(conn, user.id, article_id):
        raise NotFoundError("article")
    return enqueue_picture_fetches(conn, article_id, Priority.URGENT)


def get_article_picture(conn: Connection, user: User, article_id: int, picture_id: int) -> Picture:
    picture = find_picture(conn, picture_id)
    article_id = resolve_article_id(conn, article_id)
    if not (picture and picture.article_id == article_id and is_article_visible(conn, user.id, article_id)):
        raise NotFoundError("picture")
    return picture


def compute_picture_signature(signer: UrlSigner, article_id: int, url: str) -> str:
    return signer.sign(f"picture {article_id} {url}")


def request_signed_picture(conn: Connection, token_id: int, article_id: int, signature: str) -> Picture:
    """Returns the picture that `signature` identifies, if the token's owner may still see the article."""
    signer = find_url_signer_by_token_id(conn, token_id)
    if signer and (body := find_article_body(conn, signer.user_id, article_id)):
        for url in filter(None, [body.image_url, *extract_picture_urls(body.html)]):
            is_signed = hmac.compare_digest(
                compute_picture_signature(signer, article_id, url).encode(), signature.encode()
            )
            if is_signed and (
                picture := enqueue_picture_fetches(conn, article_id, Priority.URGENT, url_filter=url).get(url)
            ):
                return picture
    raise NotFoundError("picture")


def load_picture_content(conn: Connection, picture: Picture) -> PictureContent | None:
    """Loads the bytes of a `picture` that one of the functions above returned, or None if they are not stored."""
    return find_picture_content(conn, picture.id)


def is_picture_pending(conn: Connection, picture: Picture) -> bool:
    current_picture = find_picture(conn, picture.id)
    return bool(current_picture and not (current_picture.is_stored or current_picture.has_failed))
