"""Loads the ways in which a reader's digests reach them."""

from dataclasses import dataclass

from db.connection import Connection
from db.digests.deliveries import Delivery, find_latest_mail_delivery
from db.digests.mail_preferences import MailPreferences, load_mail_preferences
from db.users.accounts import User
from db.users.api_tokens import ApiToken, find_atom_secret, list_api_tokens
from db.users.readers import ReaderPreferences, load_reader_preferences


@dataclass(frozen=True)
class DeliverySettings:
    preferences: ReaderPreferences
    mail_preferences: MailPreferences
    latest_delivery: Delivery | None
    atom_secret: str | None
    tokens: list[ApiToken]


def load_delivery_settings(conn: Connection, user: User) -> DeliverySettings:
    return DeliverySettings(
        load_reader_preferences(conn, user.id),
        load_mail_preferences(conn, user.id),
        find_latest_mail_delivery(conn, user.id),
        find_atom_secret(conn, user.id),
        list_api_tokens(conn, user.id),
    )
