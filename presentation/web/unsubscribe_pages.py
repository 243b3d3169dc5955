"""One-click unsubscribing (RFC 8058). Only a POST acts, because mail scanners follow links."""

from fastapi import APIRouter, Response

from presentation.services.briefings.unsubscribing import (
    BriefingSubscription,
    TodaySubscription,
    end_mail_subscription,
    get_mail_subscription,
    resume_briefing_subscription,
)
from presentation.web.access_control import UrlSecretContext

router = APIRouter(prefix="/unsubscribe/{secret}")


@router.get("")
def show_unsubscribe_form(context: UrlSecretContext, secret: str) -> Response:
    match get_mail_subscription(context.conn, secret):
        case BriefingSubscription(briefing, recipient):
            return context.render("delivery/unsubscribe_briefing.html", briefing=briefing, recipient=recipient)
        case TodaySubscription(is_subscribed):
            return context.render("delivery/unsubscribe.html", is_subscribed=is_subscribed)


@router.post("")
def handle_unsubscribe(context: UrlSecretContext, secret: str) -> Response:
    end_mail_subscription(context.conn, secret)
    return show_unsubscribe_form(context, secret)


@router.post("/undo")
def handle_resubscribe(context: UrlSecretContext, secret: str) -> Response:
    resume_briefing_subscription(context.conn, secret)
    return context.redirect(f"/unsubscribe/{secret}", "You will get it again.")
