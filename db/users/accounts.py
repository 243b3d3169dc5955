"""Accounts and their roles."""

from dataclasses import dataclass
from datetime import datetime
from string.templatelib import Template

from psycopg.errors import UniqueViolation

from db.connection import Connection, fetch_record, fetch_records, fetch_scalar
from db.feeds.feeds import resume_suspended_feeds, suspend_private_feeds
from db.feeds.removal import delete_private_feeds, transfer_feeds_to_admins
from db.queue.jobs import JobType, cancel_jobs, enqueue_jobs
from db.users.api_tokens import delete_all_api_tokens, delete_atom_secret
from db.users.roles import ROLES, Role


@dataclass(frozen=True, slots=True)
class User:
    id: int
    email: str
    name: str
    role: Role
    has_password: bool
    created_at: datetime
    disabled_at: datetime | None

    def has_min_role(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def build_user_columns(user_alias: str) -> Template:
    """Builds the select list for a `User`."""
    return t"""
        {user_alias:i}.id, {user_alias:i}.email, {user_alias:i}.name, {user_alias:i}.role,
        {user_alias:i}.password_hash IS NOT NULL AS has_password, {user_alias:i}.created_at, {user_alias:i}.disabled_at
    """


def _select_users(conn: Connection, clauses: Template) -> list[User]:
    return fetch_records(conn, User, t"SELECT {build_user_columns('users'):q} FROM users {clauses:q}")


def list_users(conn: Connection) -> list[User]:
    return _select_users(conn, t"ORDER BY disabled_at IS NOT NULL, lower(email)")


def find_user(conn: Connection, user_id: int) -> User | None:
    return next(iter(_select_users(conn, t"WHERE id = {user_id}")), None)


def find_user_by_email(conn: Connection, email: str) -> User | None:
    return next(iter(_select_users(conn, t"WHERE lower(email) = lower({email})")), None)


def insert_user(conn: Connection, email: str, role: Role = "reader", name: str = "") -> User | None:
    """Inserts an account with default preferences and enqueues its first digest. Returns None if `email` is in use."""
    query = t"""
        INSERT INTO users (email, role, name) VALUES ({email}, {role}, {name})
        ON CONFLICT DO NOTHING RETURNING {build_user_columns("users"):q}
    """
    with conn.transaction():
        if user := fetch_record(conn, User, query):
            conn.execute(t"INSERT INTO readers (user_id) VALUES ({user.id})")
            enqueue_jobs(conn, JobType.DIGEST, [user.id])
    return user


def set_user_name(conn: Connection, user_id: int, name: str) -> None:
    conn.execute(t"UPDATE users SET name = {name} WHERE id = {user_id}")


def set_user_email(conn: Connection, user_id: int, email: str) -> bool:
    """Sets the email and deletes the account links sent to the old one. Returns False if `email` is in use."""
    try:
        with conn.transaction():
            conn.execute(t"UPDATE users SET email = {email} WHERE id = {user_id}")
            conn.execute(t"DELETE FROM account_links WHERE user_id = {user_id}")
    except UniqueViolation:
        return False
    return True


def lock_password_hash(conn: Connection, user_id: int) -> str | None:
    """Returns an enabled user's password hash, and locks the row against changes until the transaction ends."""
    query = t"SELECT password_hash FROM users WHERE id = {user_id} AND disabled_at IS NULL FOR SHARE"
    password_hash: str | None = fetch_scalar(conn, query)
    return password_hash


def set_password_hash(conn: Connection, user_id: int, password_hash: str) -> None:
    """Sets the password hash, and deletes the user's sessions and account links."""
    with conn.transaction():
        conn.execute(t"UPDATE users SET password_hash = {password_hash} WHERE id = {user_id}")
        _delete_sessions_and_links(conn, user_id)


def reset_password_hash(conn: Connection, user_id: int, password_hash: str) -> None:
    """Sets the password hash and revokes all credentials, because a reset is how a compromised account is recovered."""
    with conn.transaction():
        set_password_hash(conn, user_id, password_hash)
        _revoke_credentials(conn, user_id)


def set_user_role(conn: Connection, user_id: int, role: Role) -> None:
    with conn.transaction():
        if role != "admin":
            # A demoted admin could regain access through a password link that they created.
            conn.execute(t"DELETE FROM account_links WHERE created_by = {user_id}")
        conn.execute(t"UPDATE users SET role = {role} WHERE id = {user_id}")


def disable_user(conn: Connection, user_id: int) -> None:
    """Disables the account and suspends its private feeds.

    It also deletes its sessions, links and tokens and turns off its mail. `enable_user` does not restore those.
    """
    with conn.transaction():
        suspend_private_feeds(conn, user_id)
        conn.execute(t"UPDATE users SET disabled_at = coalesce(disabled_at, now()) WHERE id = {user_id}")
        _delete_sessions_and_links(conn, user_id)
        _revoke_credentials(conn, user_id)
        conn.execute(t"UPDATE mail_preferences SET enabled = false WHERE user_id = {user_id}")


def enable_user(conn: Connection, user_id: int) -> None:
    with conn.transaction():
        resume_suspended_feeds(conn, user_id)
        conn.execute(t"UPDATE users SET disabled_at = NULL WHERE id = {user_id}")
        enqueue_jobs(conn, JobType.DIGEST, [user_id])


def delete_user(conn: Connection, user_id: int) -> None:
    with conn.transaction():
        cancel_jobs(conn, [JobType.DIGEST], [user_id])
        delete_private_feeds(conn, user_id)
        transfer_feeds_to_admins(conn, user_id)
        conn.execute(t"DELETE FROM users WHERE id = {user_id}")


def list_active_admins(conn: Connection) -> list[User]:
    return _select_users(conn, t"WHERE role = 'admin' AND disabled_at IS NULL ORDER BY id")


def lock_active_admins(conn: Connection) -> list[User]:
    """Locks the enabled admins until the transaction ends, so that two cannot remove each other concurrently."""
    return _select_users(conn, t"WHERE role = 'admin' AND disabled_at IS NULL ORDER BY id FOR NO KEY UPDATE")


def _delete_sessions_and_links(conn: Connection, user_id: int) -> None:
    conn.execute(t"DELETE FROM sessions WHERE user_id = {user_id}")
    conn.execute(t"DELETE FROM account_links WHERE user_id = {user_id}")


def _revoke_credentials(conn: Connection, user_id: int) -> None:
    """Revokes the user's API tokens, Atom and share secrets, and the account links that they created for others."""
    conn.execute(t"DELETE FROM account_links WHERE created_by = {user_id}")
    conn.execute(t"UPDATE briefings SET atom_secret = NULL, share_secret = NULL WHERE owner_id = {user_id}")
    delete_all_api_tokens(conn, user_id)
    delete_atom_secret(conn, user_id)
