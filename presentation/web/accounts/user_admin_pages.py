"""User administration pages."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from db.users.roles import ROLES, Role
from presentation.services.accounts.administration import (
    change_account_email,
    change_account_role,
    delete_disabled_account,
    disable_account,
    enable_account,
    get_account,
    invite_user,
    issue_password_link,
    list_accounts,
)
from presentation.services.accounts.one_time_links import LINK_TTL_DAYS, PasswordLink, is_link_valid
from presentation.services.accounts.user_accounts import (
    describe_own_feed_limit,
    describe_sign_in_access,
    get_account_status,
)
from presentation.services.feeds.own_feed_limits import change_own_feed_limit, get_own_feed_quota, load_own_feed_limits
from presentation.web.access_control import AdminContext
from presentation.web.forms import FormText, show_errors_on
from presentation.web.request_context import RequestContext

USER_ADMIN_PATH = "/admin/people"
LINK_COOKIE_MAX_AGE_SECONDS = 3600

router = APIRouter(prefix=USER_ADMIN_PATH)

FormRole = Annotated[Role, Form()]


@router.get("")
def show_users(context: AdminContext) -> Response:
    link_details = context.cookies.get_signed_value("link")
    has_valid_link = link_details and is_link_valid(context.conn, link_details["link"], context.now)
    return context.render(
        "accounts/users.html",
        password_link=link_details if has_valid_link else None,
        link_ttl_days=LINK_TTL_DAYS,
        users=list_accounts(context.conn, context.user),
        own_feed_limits=load_own_feed_limits(context.conn, context.user),
        roles=ROLES,
        get_account_status=get_account_status,
    )


@router.post("")
@show_errors_on(show_users)
def handle_invite_user(context: AdminContext, email: FormText = "", role: FormRole = "reader") -> Response:
    link = invite_user(context.conn, context.user, email, role, should_mail=context.can_mail)
    notice = f"The invitation is being mailed to {link.email}." if context.can_mail else ""
    return _redirect_with_password_link(context, link, notice)


@router.post("/{user_id}/reset")
@show_errors_on(show_users)
def handle_reset_user_password(context: AdminContext, user_id: int) -> Response:
    return _redirect_with_password_link(context, issue_password_link(context.conn, context.user, user_id))


@router.post("/{user_id}/role")
@show_errors_on(show_users)
def handle_change_role(context: AdminContext, user_id: int, new_role: FormRole) -> Response:
    target_user = change_account_role(context.conn, context.user, user_id, new_role)
    is_self_demotion = user_id == context.user.id and new_role != "admin"
    return context.redirect(
        "/" if is_self_demotion else USER_ADMIN_PATH, f"The role of {target_user.email} is now {new_role}."
    )


@router.post("/{user_id}/email")
@show_errors_on(show_users)
def handle_change_email(context: AdminContext, user_id: int, new_email: FormText = "") -> Response:
    old_email = get_account(context.conn, context.user, user_id).email
    stored_email = change_account_email(context.conn, context.user, user_id, new_email)
    return context.redirect(USER_ADMIN_PATH, f"{old_email} is now {stored_email}.")


@router.post("/{user_id}/feed-limit")
@show_errors_on(show_users)
def handle_change_own_feed_limit(context: AdminContext, user_id: int, limit: FormText = "") -> Response:
    target_user = get_account(context.conn, context.user, user_id)
    change_own_feed_limit(context.conn, context.user, user_id, limit)
    return context.redirect(
        USER_ADMIN_PATH, describe_own_feed_limit(target_user, get_own_feed_quota(context.conn, target_user).limit)
    )


@router.post("/{user_id}/disable")
@show_errors_on(show_users)
def handle_disable_user(context: AdminContext, user_id: int) -> Response:
    target_user = disable_account(context.conn, context.user, user_id)
    return context.redirect(
        USER_ADMIN_PATH, f"Disabled {target_user.email}. Their sessions, tokens, feed and mail have ended."
    )


@router.post("/{user_id}/enable")
def handle_enable_user(context: AdminContext, user_id: int) -> Response:
    target_user = enable_account(context.conn, context.user, user_id)
    return context.redirect(USER_ADMIN_PATH, f"Enabled {target_user.email}. {describe_sign_in_access(target_user)}")


@router.post("/{user_id}/delete")
@show_errors_on(show_users)
def handle_delete_user(context: AdminContext, user_id: int) -> Response:
    target_user = delete_disabled_account(context.conn, context.user, user_id)
    return context.redirect(USER_ADMIN_PATH, f"Deleted {target_user.email} and their data.")


def _redirect_with_password_link(context: RequestContext, link: PasswordLink, notice: str = "") -> Response:
    """Redirects to the list of accounts. Only the hash of `link` is stored, so a signed cookie keeps it for display."""
    response = context.redirect(USER_ADMIN_PATH, notice)
    context.cookies.set_signed_value(
        response, "link", {"email": link.email, "link": link.url}, LINK_COOKIE_MAX_AGE_SECONDS
    )
    return response
