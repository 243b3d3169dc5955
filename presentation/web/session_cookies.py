"""The session cookie, and the CSRF token and signed cookies that are derived from its secret."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any
from urllib.parse import urlsplit

import orjson
from fastapi import Request, Response

from presentation.services.accounts.sessions import generate_secret

SESSION_COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600  # browsers' maximum; the server enforces session expiry


class SessionCookies:
    """Gives every browser a random secret, the key of its CSRF token. Sign-in replaces it with a session secret."""

    def __init__(self, request: Request) -> None:
        self.request = request
        public_url_parts = urlsplit(request.app.state.public_url)
        self._is_secure = "https" in (public_url_parts.scheme, request.scope["scheme"])
        # Cookies are not scoped by port, so the name includes it to separate two instances on one host.
        self._cookie_name = (
            ("__Host-" if self._is_secure else "")
            + "daybrief"
            + (f"-{public_url_parts.port}" if public_url_parts.port else "")
        )
        self.request_secret = request.cookies.get(self._cookie_name)
        self.set_secret(self.request_secret or generate_secret())

    def set_signed_value(self, response: Response, name: str, value: object, max_age_seconds: int) -> None:
        """Stores `value` in a cookie signed with the session's secret, so that no other session can use it."""
        payload = urlsafe_b64encode(orjson.dumps(value)).decode().rstrip("=")
        self._set_cookie(
            response,
            f"{self._cookie_name}-{name}",
            f"{payload}.{self._compute_signature(f'{name} {payload}')}",
            max_age_seconds,
        )

    def get_signed_value(self, name: str) -> Any:
        payload, _, signature = self.request.cookies.get(f"{self._cookie_name}-{name}", "").partition(".")
        if hmac.compare_digest(signature.encode(), self._compute_signature(f"{name} {payload}").encode()):
            return orjson.loads(urlsafe_b64decode(payload + "=="))
        return None

    def delete_signed_value(self, response: Response, name: str) -> None:
        self._set_cookie(response, f"{self._cookie_name}-{name}", "", 0)

    def set_secret(self, secret: str) -> None:
        self.secret = secret
        self.csrf_token = self._compute_signature("csrf")

    def _compute_signature(self, text: str) -> str:
        return hmac.new(self.secret.encode(), text.encode(), "sha256").hexdigest()

    def attach_session_cookie(self, response: Response) -> Response:
        # A cross-site POST arrives without the cookie, and its response must not overwrite it.
        if self.secret != self.request_secret and (self.request_secret or self.request.method == "GET"):
            self._set_cookie(response, self._cookie_name, self.secret, SESSION_COOKIE_MAX_AGE_SECONDS)
        return response

    def _set_cookie(self, response: Response, name: str, value: str, max_age_seconds: int) -> None:
        response.set_cookie(name, value, max_age=max_age_seconds, secure=self._is_secure, httponly=True, samesite="lax")
