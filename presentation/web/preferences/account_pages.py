"""A reader's own account: name, password, export and deletion."""

from fastapi import APIRouter, Response

from presentation.services.account_export import export_account
from presentation.services.accounts.own_account import Reauthentication, change_own_password, delete_own_account
from presentation.services.accounts.passwords import MIN_PASSWORD_LENGTH
from presentation.services.accounts.user_accounts import change_account_name
from presentation.web.access_control import ReaderContext
from presentation.web.forms import FormText, build_download_response, show_errors_on
from presentation.web.request_context import RequestContext

ACCOUNT_SETTINGS_PATH = "/settings/account"

router = APIRouter()


@router.get(ACCOUNT_SETTINGS_PATH)
def show_account_settings(context: ReaderContext) -> Response:
    return context.render("preferences/account.html", min_password_length=MIN_PASSWORD_LENGTH)


@router.post(ACCOUNT_SETTINGS_PATH)
@show_errors_on(show_account_settings)
def handle_rename_account(context: ReaderContext, name: FormText = "") -> Response:
    change_account_name(context.conn, context.user.id, name)
    return context.redirect(ACCOUNT_SETTINGS_PATH, "Saved.")


@router.post("/settings/password")
@show_errors_on(show_account_settings)
def handle_change_password(context: ReaderContext, current: FormText = "", password: FormText = "") -> Response:
    context.attach_session(
        change_own_password(context.conn, context.user, password, _build_reauthentication(context, current))
    )
    return context.redirect(ACCOUNT_SETTINGS_PATH, "Password changed. You are signed out everywhere else.")


@router.get("/settings/export")
def export_account_data(context: ReaderContext) -> Response:
    content = export_account(context.conn, context.user)
    return build_download_response(content, f"daybrief-{context.now:%Y-%m-%d}.json", "application/json")


@router.post("/settings/delete")
@show_errors_on(show_account_settings)
def handle_delete_account(context: ReaderContext, email: FormText = "", current: FormText = "") -> Response:
    delete_own_account(context.conn, context.user, email, _build_reauthentication(context, current))
    context.sign_out()
    return context.redirect("/sign-in", "Your account and its data are deleted.")


def _build_reauthentication(context: RequestContext, password: str) -> Reauthentication:
    return Reauthentication(password, context.is_proxy_authenticated, context.client_network, context.now)
