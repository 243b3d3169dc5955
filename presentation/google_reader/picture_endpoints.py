"""Serves pictures to apps, which request them without credentials. Each URL is signed with the app's token."""

from fastapi import APIRouter, Response

from presentation.google_reader.authentication import SignedUrlConnection
from presentation.http.picture_responses import PICTURE_HEADERS, serve_picture
from presentation.services.accounts.api_tokens import UrlSigner
from presentation.services.articles.pictures import compute_picture_signature, request_signed_picture

router = APIRouter()


def build_signed_picture_url(public_url: str, signer: UrlSigner, article_id: int, url: str) -> str:
    """Returns the signed URL for the picture at `url`, without storing or fetching anything."""
    signature = compute_picture_signature(signer, article_id, url)
    return f"{public_url}/reader/pictures/{signer.token_id}/{article_id}/{signature}"


@router.get("/reader/pictures/{token_id}/{article_id}/{secret}")
def serve_signed_picture(conn: SignedUrlConnection, token_id: int, article_id: int, secret: str) -> Response:
    picture = request_signed_picture(conn, token_id, article_id, secret)
    return serve_picture(conn, picture, PICTURE_HEADERS | {"Cross-Origin-Resource-Policy": "cross-origin"})
