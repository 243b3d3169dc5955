"""Adds, lists and removes a briefing's recipients."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from db.connection import Connection
from db.digests.deliveries import DeliveryState
from db.digests.recipients import (
    Recipient,
    delete_recipient,
    insert_email_recipients,
    insert_webhook_recipient,
    list_briefing_recipients,
)
from db.errors import DaybriefError
from db.users.accounts import User
from db.users.watches import Webhook
from presentation.formats.email_addresses import normalize_email, validate_email
from presentation.services.briefings.briefings import edit_briefing, get_briefing, require_sharing_permission
from presentation.services.briefings.webhook_validation import create_webhook
from presentation.services.errors import NotFoundError

__all__ = ["DeliveryState", "Recipient"]

MAX_RECIPIENT_COUNT = 500

_EMAIL_PATTERN = re.compile(r"""[^\s<>,;:"“”()\[\]]+@[^\s<>,;:"“”()\[\]]*""")


@dataclass(frozen=True, slots=True, kw_only=True)
class RecipientChanges:
    added_email_lists: Sequence[str] = ()  # each is pasted text with at least one email
    added_webhook_urls: Sequence[str] = ()
    webhook_format: str | None = None
    removed_destinations: Sequence[str] = ()  # emails or webhook URLs


@dataclass(frozen=True, slots=True)
class AddedEmails:
    new_emails: list[str]
    existing_emails: list[str]
    unsubscribed_emails: list[str]  # not added: only their own link can resubscribe them


def list_recipients(conn: Connection, user: User, briefing_id: int) -> list[Recipient]:
    return list_briefing_recipients(conn, get_briefing(conn, user, briefing_id).id)


def change_recipients(conn: Connection, user: User, briefing_id: int, changes: RecipientChanges) -> AddedEmails:
    """Adds and then removes recipients. Only an operator may add any but their own email."""
    with edit_briefing(conn, user, briefing_id):
        emails = [email for raw_emails in changes.added_email_lists for email in parse_email_list(raw_emails)]
        if changes.added_webhook_urls or any(email.lower() != user.email.lower() for email in emails):
            require_sharing_permission(user)
        for url in changes.added_webhook_urls:
            _add_webhook(conn, briefing_id, create_webhook(url, changes.webhook_format))
        added_emails = _add_emails(conn, briefing_id, list({email.lower(): email for email in emails}.values()))
        _remove_destinations(conn, briefing_id, changes.removed_destinations)
        recipient_count = sum(not row.has_unsubscribed for row in list_briefing_recipients(conn, briefing_id))
        if recipient_count > MAX_RECIPIENT_COUNT and (added_emails.new_emails or changes.added_webhook_urls):
            raise DaybriefError(
                f"A briefing can have {MAX_RECIPIENT_COUNT} recipients, and that would make {recipient_count:,}."
            )
    return added_emails


def remove_recipient(conn: Connection, user: User, briefing_id: int, recipient_id: int) -> None:
    """Removes a recipient that has not unsubscribed."""
    with edit_briefing(conn, user, briefing_id):
        if not delete_recipient(conn, briefing_id, recipient_id):
            raise NotFoundError("recipient")


def parse_email_list(raw_emails: str) -> list[str]:
    """Extracts the distinct emails from a list pasted from a mail client or spreadsheet, ignoring display names."""
    emails = [email.strip("'.") for email in _EMAIL_PATTERN.findall(normalize_email(raw_emails))]
    if not emails:
        raise DaybriefError("That holds no e-mail address. Give one or more like ada@example.org.")
    return list({email.lower(): validate_email(email) for email in emails}.values())


def _add_emails(conn: Connection, briefing_id: int, emails: list[str]) -> AddedEmails:
    recipients = {row.email.lower(): row for row in list_briefing_recipients(conn, briefing_id) if row.email}
    result = AddedEmails([], [], [])
    for email in emails:
        if not (recipient := recipients.get(email.lower())):
            result.new_emails.append(email)
        elif recipient.has_unsubscribed:
            result.unsubscribed_emails.append(email)
        else:
            result.existing_emails.append(email)
    insert_email_recipients(conn, briefing_id, result.new_emails)
    return result


def _add_webhook(conn: Connection, briefing_id: int, webhook: Webhook) -> None:
    if any(row.webhook and row.webhook["url"] == webhook["url"] for row in list_briefing_recipients(conn, briefing_id)):
        raise DaybriefError("The briefing goes to that webhook already.")
    insert_webhook_recipient(conn, briefing_id, webhook)


def _remove_destinations(conn: Connection, briefing_id: int, destinations: Sequence[str]) -> None:
    ids_by_destination = {
        (recipient.webhook["url"] if recipient.webhook else recipient.email or "").lower(): recipient.id
        for recipient in list_briefing_recipients(conn, briefing_id)
    }
    for destination in destinations:
        recipient_id = ids_by_destination.get(destination.strip().lower())
        if not (recipient_id and delete_recipient(conn, briefing_id, recipient_id)):
            raise DaybriefError("The briefing does not go to one of those that you asked to remove.")
