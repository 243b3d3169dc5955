"""Password reset by a mailed link."""

from fastapi import APIRouter, Response

from presentation.http.errors import require_found
from presentation.services.accounts.one_time_links import request_password_reset
from presentation.web.access_control import PublicContext
from presentation.web.forms import FormText, show_errors_on

router = APIRouter(prefix="/reset")


@router.get("")
def show_password_reset_form(context: PublicContext) -> Response:
    require_found(context.can_mail)
    return context.render("accounts/reset.html")


@router.post("")
@show_errors_on(show_password_reset_form)
def handle_request_password_reset(context: PublicContext, email: FormText = "") -> Response:
    require_found(context.can_mail)
    request_password_reset(context.conn, email, context.client_network, context.now)
    return context.redirect("/sign-in", "If that address has an account with a password, a link is on its way to it.")
