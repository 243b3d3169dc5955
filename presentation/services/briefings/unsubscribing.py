"""Ends and resumes mail for the holder of an unsubscribe secret: a briefing's recipient, or a reader."""

from dataclasses import dataclass

from db.connection import Connection
from db.digests.briefings import Briefing, enqueue_briefing_job, find_briefing, lock_briefing
from db.digests.mail_preferences import is_subscribed_to_mail, unsubscribe_from_mail
from db.digests.recipients import Recipient, find_recipient_by_secret, set_recipient_unsubscribed
from presentation.services.briefings.link_errors import InvalidLinkError
from presentation.services.errors import NotFoundError


@dataclass(frozen=True, slots=True)
class BriefingSubscription:
    briefing: Briefing
    recipient: Recipient


@dataclass(frozen=True, slots=True)
class TodaySubscription:
    is_subscribed: bool


def get_mail_subscription(conn: Connection, secret: str) -> BriefingSubscription | TodaySubscription:
    recipient = find_recipient_by_secret(conn, secret)
    if recipient and (briefing := find_briefing(conn, recipient.briefing_id)):
        return BriefingSubscription(briefing, recipient)
    if (is_subscribed := is_subscribed_to_mail(conn, secret)) is None:
        raise InvalidLinkError("Nothing is mailed to the owner of this link. If you have an account, see Settings.")
    return TodaySubscription(is_subscribed)


def end_mail_subscription(conn: Connection, secret: str) -> None:
    if recipient := find_recipient_by_secret(conn, secret):
        set_recipient_unsubscribed(conn, recipient.id, True)
    else:
        unsubscribe_from_mail(conn, secret)


def resume_briefing_subscription(conn: Connection, secret: str) -> None:
    if not (recipient := find_recipient_by_secret(conn, secret)):
        raise NotFoundError("recipient")
    # The briefing may become a team briefing again, so a running build for its owner alone must be discarded.
    with conn.transaction():
        if lock_briefing(conn, recipient.briefing_id):
            set_recipient_unsubscribed(conn, recipient.id, False)
            enqueue_briefing_job(conn, recipient.briefing_id)
