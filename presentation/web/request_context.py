"""The per-request context that page routes receive."""

from datetime import UTC, datetime
from functools import cached_property
from ipaddress import ip_address, ip_network
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.datastructures import FormData

from db.connection import Connection
from presentation.delivery.mail.settings import MailSettings
from presentation.services.accounts.sessions import Session, end_session, generate_secret
from presentation.services.actors import User
from presentation.services.category_management import list_categories
from presentation.services.reading.preferences import get_preferences
from presentation.web.form_state import FormStateMixin
from presentation.web.redirects import sanitize_redirect_path
from presentation.web.rendering import page_templates
from presentation.web.session_cookies import SessionCookies

NOTICE_MAX_AGE_SECONDS = 60
MAX_NOTICE_LENGTH = 400


class RequestContext(FormStateMixin):
    """The user, database connection, form and cookies of one request, and the methods that build its response."""

    def __init__(self, request: Request, conn: Connection, form: FormData) -> None:
        super().__init__(form)
        self.request = request
        self.conn = conn
        self.now = datetime.now(UTC)
        self.signed_in_user: User | None = None
        self.path = request.url.path  # of the rendered page; `show_errors_on` replaces a POST route's path
        self.cookies = SessionCookies(request)

    @property
    def user(self) -> User:
        assert self.signed_in_user, "signed_in_user is None: `user` needs a reader, operator or admin route"
        return self.signed_in_user

    @cached_property
    def current_url(self) -> str:
        query = self.request.url.query
        return f"{self.path}?{query}" if query and self.request.method == "GET" else self.path

    @property
    def csrf_token(self) -> str:
        return self.cookies.csrf_token

    @property
    def is_script_request(self) -> bool:
        return "x-daybrief-script" in self.request.headers

    @property
    def is_proxy_authenticated(self) -> bool:
        """Whether a trusted proxy's identity header identifies the user."""
        return bool(self.request.state.identity)

    @cached_property
    def client_network(self) -> str:
        """The client's IPv4 address, or its IPv6 /64 network, since one customer has a whole /64."""
        host = self.request.client.host if self.request.client else ""
        try:
            client_ip = ip_address(host)
        except ValueError:
            return "unknown"
        return str(client_ip if client_ip.version == 4 else ip_network((client_ip, 64), strict=False))

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(get_preferences(self.conn, self.user).zone)

    @cached_property
    def category_display_names(self) -> dict[str, str]:
        """The display name of each category, keyed by name."""
        return list_categories(self.conn)

    @cached_property
    def can_mail(self) -> bool:
        return MailSettings.load().is_configured

    def attach_session(self, session: Session) -> None:
        """Ends the browser's current session, and gives it `session` instead."""
        self.sign_out()
        self.signed_in_user = session.user
        self.cookies.set_secret(session.secret)

    def sign_out(self) -> None:
        end_session(self.conn, self.cookies.secret)
        self.signed_in_user = None
        self.cookies.set_secret(generate_secret())

    def render(self, template_name: str, *, status: int = 200, **template_variables: Any) -> Response:
        notice = None if self.is_script_request else self.notice
        html = page_templates.get_template(template_name).render(
            context=self, user=self.signed_in_user, notice=notice, **template_variables
        )
        response = HTMLResponse(html, status)
        if notice:
            self.cookies.delete_signed_value(response, "notice")
        return self.cookies.attach_session_cookie(response)

    def redirect(self, path: str, notice: str = "", *, undo_url: str = "") -> Response:
        """Redirects to `path`, which shows `notice` once, with an Undo button that posts to `undo_url` if given."""
        response = RedirectResponse(path, 303)
        if notice:
            self.cookies.set_signed_value(
                response, "notice", {"text": notice[:MAX_NOTICE_LENGTH], "undo": undo_url}, NOTICE_MAX_AGE_SECONDS
            )
        return self.cookies.attach_session_cookie(response)

    def respond_to_action(
        self, return_path: str, notice: str, *, undo_url: str = "", **response_fields: Any
    ) -> Response:
        """Returns JSON to a request from site.js, and otherwise redirects to `return_path`."""
        if self.is_script_request:
            return JSONResponse({"notice": notice, "undo": undo_url, **response_fields})
        return self.redirect(sanitize_redirect_path(return_path), notice, undo_url=undo_url)

    @cached_property
    def notice(self) -> Any:
        """The flash message that the preceding redirect stored in a signed cookie, or None."""
        return self.cookies.get_signed_value("notice")
