"""Stores the credentials that programs use: API tokens, and the secret in the URL of a reader's Atom feed."""

import hmac
from dataclasses import dataclass
from datetime import datetime

from db.connection import Connection, fetch_record, fetch_records, fetch_scalar
from db.users.credentials import generate_secret, hash_secret

API_TOKEN_PREFIX = "daybrief_"  # identifies a token to people and to secret scanners


@dataclass(frozen=True, slots=True)
class ApiToken:
    id: int
    name: str
    created_at: datetime
    used_at: datetime | None


@dataclass(frozen=True, slots=True)
class UrlSigner:
    """Signs URLs with a key derived from an API token. They work without the token, but only until it is revoked."""

    token_id: int
    user_id: int
    key: bytes

    def sign(self, text: str) -> str:
        return hmac.new(self.key, text.encode(), "sha256").hexdigest()[:32]


def insert_api_token(conn: Connection, user_id: int, name: str) -> str:
    """Inserts a token and returns its secret. Only the secret's hash is stored."""
    secret = API_TOKEN_PREFIX + generate_secret()
    conn.execute(t"""
        INSERT INTO api_tokens (user_id, name, secret_hash) VALUES ({user_id}, {name}, {hash_secret(secret)})
    """)
    return secret


def list_api_tokens(conn: Connection, user_id: int) -> list[ApiToken]:
    query = t"SELECT id, name, created_at, used_at FROM api_tokens WHERE user_id = {user_id} ORDER BY id"
    return fetch_records(conn, ApiToken, query)


def authenticate_api_token(conn: Connection, secret: str) -> int | None:
    """Returns the id of the token's user, if enabled, and updates `used_at` at most once a minute."""
    query = t"""
        WITH valid_token AS (
            SELECT t.id, t.user_id FROM api_tokens t JOIN users u ON u.id = t.user_id
            WHERE t.secret_hash = {hash_secret(secret)} AND u.disabled_at IS NULL
        ), touched AS (
            UPDATE api_tokens SET used_at = now()
            WHERE id IN (SELECT id FROM valid_token) AND (used_at IS NULL OR used_at < now() - interval '1 minute')
        )
        SELECT user_id FROM valid_token
    """
    user_id: int | None = fetch_scalar(conn, query)
    return user_id


def find_url_signer(conn: Connection, secret: str) -> UrlSigner | None:
    query = t"""
        SELECT id AS token_id, user_id, secret_hash AS key FROM api_tokens WHERE secret_hash = {hash_secret(secret)}
    """
    return fetch_record(conn, UrlSigner, query)


def find_url_signer_by_token_id(conn: Connection, token_id: int) -> UrlSigner | None:
    """Returns the token's signer, or None if the token is revoked or its account is disabled."""
    query = t"""
        SELECT t.id AS token_id, t.user_id, t.secret_hash AS key FROM api_tokens t JOIN users u ON u.id = t.user_id
        WHERE t.id = {token_id} AND u.disabled_at IS NULL
    """
    return fetch_record(conn, UrlSigner, query)


def delete_api_token(conn: Connection, user_id: int, token_id: int) -> None:
    conn.execute(t"DELETE FROM api_tokens WHERE user_id = {user_id} AND id = {token_id}")


def delete_all_api_tokens(conn: Connection, user_id: int) -> None:
    conn.execute(t"DELETE FROM api_tokens WHERE user_id = {user_id}")


def find_atom_secret(conn: Connection, user_id: int) -> str | None:
    secret: str | None = fetch_scalar(conn, t"SELECT secret FROM atom_feeds WHERE user_id = {user_id}")
    return secret


def rotate_atom_secret(conn: Connection, user_id: int) -> str:
    """Stores and returns a new secret for the user's Atom feed URL, which invalidates the previous URL."""
    secret = generate_secret()
    conn.execute(t"""
        INSERT INTO atom_feeds (user_id, secret) VALUES ({user_id}, {secret})
        ON CONFLICT (user_id) DO UPDATE SET secret = excluded.secret
    """)
    return secret


def delete_atom_secret(conn: Connection, user_id: int) -> None:
    conn.execute(t"DELETE FROM atom_feeds WHERE user_id = {user_id}")


def find_atom_feed_owner_id(conn: Connection, secret: str) -> int | None:
    query = t"""
        SELECT u.id FROM atom_feeds f JOIN users u ON u.id = f.user_id
        WHERE f.secret = {secret} AND u.disabled_at IS NULL
    """
    user_id: int | None = fetch_scalar(conn, query)
    return user_id
