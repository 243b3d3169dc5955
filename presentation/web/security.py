"""ASGI middleware for trusted proxy headers and security response headers."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from presentation.services.accounts.settings import AuthenticationSettings

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src http: https:; connect-src 'self'; "
    "manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    """Accepts forwarding and identity headers only from `trusted_proxies`, and adds `SECURITY_HEADERS`."""

    def __init__(self, app: ASGIApp, settings: AuthenticationSettings) -> None:
        self.settings = settings
        proxies = [str(network) for network in settings.trusted_proxies]
        self.app: ASGIApp = ProxyHeadersMiddleware(app, proxies)  # type: ignore[arg-type, assignment]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # Must run before ProxyHeadersMiddleware, which replaces scope["client"] with the forwarded address.
        scope.setdefault("state", {})["identity"] = self._read_proxy_identity(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/") and message["status"] < 400:
                    headers["Cache-Control"] = "max-age=31536000, immutable" if scope["query_string"] else "no-cache"
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        return await self.app(scope, receive, send_with_headers)

    def _read_proxy_identity(self, scope: Scope) -> str | None:
        header_name = self.settings.identity_header
        if not (header_name and scope.get("client") and self.settings.is_trusted_proxy(scope["client"][0])):
            return None
        # Two values mean that the proxy appended its header to one that the client sent.
        values = Headers(scope=scope).getlist(header_name)
        return values[0].encode("latin-1").decode(errors="replace").strip() if len(values) == 1 else None
