"""The credentials that programs use: API tokens, and the secret in the URL of a reader's Atom feed."""

from db.connection import Connection
from db.errors import DaybriefError
from db.users.accounts import User, find_user
from db.users.api_tokens import (
    UrlSigner,
    authenticate_api_token,
    delete_api_token,
    delete_atom_secret,
    find_atom_feed_owner_id,
    find_url_signer,
    find_url_signer_by_token_id,
    insert_api_token,
    list_api_tokens,
    rotate_atom_secret,
)

__all__ = [
    "UrlSigner",
    "authenticate_atom_secret",
    "authenticate_token",
    "create_api_token",
    "find_url_signer",
    "find_url_signer_by_token_id",
    "renew_atom_secret",
    "revoke_api_token",
    "revoke_atom_secret",
]

MAX_API_TOKEN_COUNT = 50
MAX_TOKEN_NAME_LENGTH = 100


def create_api_token(conn: Connection, user: User, name: str) -> str:
    """Returns the new token's secret, which cannot be read again."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_TOKEN_NAME_LENGTH:
        raise DaybriefError(f"Name the token after what will use it, in at most {MAX_TOKEN_NAME_LENGTH} characters.")
    if len(list_api_tokens(conn, user.id)) >= MAX_API_TOKEN_COUNT:
        raise DaybriefError(f"You have {MAX_API_TOKEN_COUNT} tokens already. Revoke one first.")
    return insert_api_token(conn, user.id, name)


def revoke_api_token(conn: Connection, user: User, token_id: int) -> None:
    delete_api_token(conn, user.id, token_id)


def authenticate_token(conn: Connection, secret: str) -> User | None:
    """Returns the enabled user whose API token is `secret`."""
    user_id = authenticate_api_token(conn, secret)
    return find_user(conn, user_id) if user_id else None


def renew_atom_secret(conn: Connection, user: User) -> None:
    rotate_atom_secret(conn, user.id)


def revoke_atom_secret(conn: Connection, user: User) -> None:
    delete_atom_secret(conn, user.id)


def authenticate_atom_secret(conn: Connection, secret: str) -> User | None:
    """Returns the enabled user whose Atom feed has `secret`."""
    user_id = find_atom_feed_owner_id(conn, secret)
    return find_user(conn, user_id) if user_id else None
