"""Delivery settings: mail, quiet hours, the Atom feed and API tokens."""

from dataclasses import replace

from fastapi import APIRouter, Response

from db.errors import DaybriefError
from presentation.formats.links import build_atom_feed_url
from presentation.services.accounts.api_tokens import (
    create_api_token,
    renew_atom_secret,
    revoke_api_token,
    revoke_atom_secret,
)
from presentation.services.accounts.delivery_settings import load_delivery_settings
from presentation.services.reading.preferences import (
    PreferenceChanges,
    change_mail_preferences,
    send_test_mail,
    update_preferences,
)
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormBool, FormInt, FormIntList, FormText, show_errors_on
from presentation.web.request_context import RequestContext

DELIVERY_SETTINGS_PATH = "/settings/delivery"

router = APIRouter()


@router.get(DELIVERY_SETTINGS_PATH)
def show_delivery_settings(context: ReaderContext) -> Response:
    return _render_delivery_settings(context)


@router.post("/settings/mail")
@show_errors_on(show_delivery_settings)
def handle_save_mail_settings(context: ReaderContext, weekdays: FormIntList, enabled: FormBool = False) -> Response:
    return context.redirect(DELIVERY_SETTINGS_PATH, _save_mail_settings(context, weekdays, enabled))


@router.post("/settings/mail/test")
@show_errors_on(show_delivery_settings)
def handle_send_test_mail(context: ReaderContext, weekdays: FormIntList, enabled: FormBool = False) -> Response:
    """Queues a test mail. Its button is in the mail settings form, so those are saved too."""
    if not context.can_mail:
        raise DaybriefError("This Daybrief has no mail server set, so it cannot send a test.")
    save_notice = _save_mail_settings(context, weekdays, enabled)
    send_test_mail(context.conn, context.user)
    return context.redirect(DELIVERY_SETTINGS_PATH, f"A test is on its way. {save_notice}")


def _save_mail_settings(context: RequestContext, weekdays: list[int], enabled: bool) -> str:
    new_preferences = replace(
        load_delivery_settings(context.conn, context.user).mail_preferences,
        **context.select_changed_fields(enabled=enabled, weekdays=weekdays),
    )
    change_mail_preferences(context.conn, context.user, new_preferences.enabled, new_preferences.weekdays)
    return (
        f"Your digest will be mailed to {context.user.email}."
        if new_preferences.enabled
        else "Your digest is not mailed."
    )


@router.post("/settings/quiet")
@show_errors_on(show_delivery_settings)
def handle_save_quiet_hours(context: ReaderContext, quiet_from: FormInt = 0, quiet_until: FormInt = 0) -> Response:
    update_preferences(context.conn, context.user, PreferenceChanges(quiet_from=quiet_from, quiet_until=quiet_until))
    return context.redirect(f"{DELIVERY_SETTINGS_PATH}#quiet", "Saved.")


@router.post("/settings/atom")
def handle_renew_atom_secret(context: ReaderContext) -> Response:
    renew_atom_secret(context.conn, context.user)
    return context.redirect(f"{DELIVERY_SETTINGS_PATH}#atom", "Your feed has a new address. No other address works.")


@router.post("/settings/atom/revoke")
def handle_revoke_atom_secret(context: ReaderContext) -> Response:
    revoke_atom_secret(context.conn, context.user)
    return context.redirect(f"{DELIVERY_SETTINGS_PATH}#atom", "Your feed is off.")


@router.post("/settings/tokens")
@show_errors_on(show_delivery_settings)
def handle_create_token(context: ReaderContext, name: FormText = "") -> Response:
    return _render_delivery_settings(context, new_token=create_api_token(context.conn, context.user, name))


@router.post("/settings/tokens/{token_id}/revoke")
def handle_revoke_token(context: ReaderContext, token_id: int) -> Response:
    revoke_api_token(context.conn, context.user, token_id)
    return context.redirect(f"{DELIVERY_SETTINGS_PATH}#tokens", "Token revoked.")


def _render_delivery_settings(context: RequestContext, new_token: str = "") -> Response:
    settings = load_delivery_settings(context.conn, context.user)
    return context.render(
        "preferences/delivery.html",
        preferences=settings.preferences,
        mail_preferences=settings.mail_preferences,
        latest_delivery=settings.latest_delivery,
        atom_feed_url=settings.atom_secret and build_atom_feed_url(settings.atom_secret),
        tokens=settings.tokens,
        new_token=new_token,
    )
