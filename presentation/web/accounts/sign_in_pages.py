"""Signing in and out, by password or by a one-time link."""

from fastapi import APIRouter, Response

from presentation.services.accounts.one_time_links import can_admin_sign_in, get_valid_link, redeem_link
from presentation.services.accounts.passwords import MIN_PASSWORD_LENGTH
from presentation.services.accounts.sessions import sign_in_with_password
from presentation.web.access_control import PublicContext, ReaderContext
from presentation.web.forms import FormText, show_errors_on
from presentation.web.redirects import sanitize_redirect_path

router = APIRouter()


@router.get("/sign-in")
def show_sign_in_form(context: PublicContext, to: str = "/", unsaved: bool = False) -> Response:
    if context.signed_in_user and not context.error:
        return context.redirect(sanitize_redirect_path(to))
    return context.render(
        "accounts/sign_in.html",
        return_path=to,
        has_unsaved_form=unsaved,
        needs_first_admin=not can_admin_sign_in(context.conn),
    )


@router.post("/sign-in")
@show_errors_on(show_sign_in_form)
def handle_sign_in(
    context: PublicContext, email: FormText = "", password: FormText = "", to: FormText = "/"
) -> Response:
    context.attach_session(sign_in_with_password(context.conn, email, password, context.client_network, context.now))
    return context.redirect(sanitize_redirect_path(to))


@router.post("/sign-out")
def handle_sign_out(context: ReaderContext) -> Response:
    context.sign_out()
    return context.redirect("/sign-in", "You are signed out.")


@router.get("/join/{secret}")
def show_join_form(context: PublicContext, secret: str) -> Response:
    """Only shows a form, so that a mail scanner or a link preview cannot consume the link."""
    link = get_valid_link(context.conn, secret, context.now)
    return context.render(
        "accounts/join.html", purpose=link.purpose, link_user=link.user, min_password_length=MIN_PASSWORD_LENGTH
    )


@router.post("/join/{secret}")
@show_errors_on(show_join_form)
def handle_join(
    context: PublicContext, secret: str, email: FormText = "", name: FormText = "", password: FormText = ""
) -> Response:
    link = get_valid_link(context.conn, secret, context.now)
    session = redeem_link(
        context.conn,
        link,
        email=email,
        name=name,
        password=password,
        client_network=context.client_network,
        now=context.now,
    )
    context.attach_session(session)
    return context.redirect("/welcome" if link.is_for_new_user else "/")
