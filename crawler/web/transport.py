"""Sends single requests, with SSRF protection, proxies from the environment and a limit on response size."""

import os
import ssl
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpcore
import httpx

from crawler.web.errors import FetchError, HostUnreachableError
from crawler.web.ssrf import IpNetworks, SsrfSafeBackend, validate_proxied_host
from db.messages import Message, MessageCode

MAX_IDLE_HOSTS = 200
COMPRESSED_CHUNK_BYTES = 2048


def get_max_http_connections() -> int:
    """Returns the limit on active connections, and separately on idle ones: a quarter of the open-file limit."""
    return os.sysconf("SC_OPEN_MAX") // 4


@cache
def _create_ssl_context(ca_file: str | None, ca_directory: str | None) -> ssl.SSLContext:
    if ca_file or ca_directory:
        return ssl.create_default_context(cafile=ca_file, capath=ca_directory)
    return httpx.create_ssl_context(trust_env=False)


def get_ssl_context() -> ssl.SSLContext:
    ca_files = map(os.environ.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    try:
        return _create_ssl_context(next(filter(None, ca_files), None), os.environ.get("SSL_CERT_DIR") or None)
    except OSError:
        raise FetchError(Message(MessageCode.UNREADABLE_CA_FILE)) from None


def select_proxy(url: httpx.URL, proxies: dict[str, str]) -> str | None:
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass_environment(url.netloc.decode(), proxies):
        return None
    for no_proxy_entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ip_address(url.host) in ip_network(no_proxy_entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


class SsrfSafeTransport(httpx.AsyncHTTPTransport):
    def __init__(self, allowed_networks: IpNetworks) -> None:
        # httpx has no parameter for the pool's network backend.
        self._pool = httpcore.AsyncConnectionPool(
            get_ssl_context(), keepalive_expiry=15, network_backend=SsrfSafeBackend(allowed_networks)
        )


class HttpConnectionPools:
    """Keeps a connection pool for each origin, because one shared pool takes time quadratic in its connections."""

    def __init__(self, allowed_networks: IpNetworks, max_bytes: int) -> None:
        self.allowed_networks, self.max_bytes = allowed_networks, max_bytes
        self._proxies = getproxies_environment()
        self._idle_transports: dict[tuple[str, bytes], httpx.AsyncHTTPTransport] = {}

    async def send(self, request: httpx.Request, excluded_media_types: tuple[str, ...]) -> tuple[httpx.Response, bytes]:
        """Sends `request`, and returns the response and its body.

        The body is read only on success, and only if its media type starts with none of `excluded_media_types`.
        """
        url, origin = request.url, (request.url.scheme, request.url.netloc)
        if proxy := select_proxy(url, self._proxies):
            await validate_proxied_host(url.raw_host.decode(), self.allowed_networks)
        transport = self._idle_transports.pop(origin, None) or self._create_transport(proxy)
        try:
            async with aclosing(await transport.handle_async_request(request)) as response:
                response.request = request
                media_type = response.headers.get("content-type", "").lower()
                should_read_body = response.is_success and not media_type.startswith(excluded_media_types)
                is_empty = response.status_code == 304 or response.headers.get("content-length") == "0"
                return response, await self._read_body(response) if should_read_body or is_empty else b""
        except (httpx.TransportError, ssl.SSLError) as error:
            raise _convert_transport_error(error, is_proxied=bool(proxy)) from None
        finally:
            if self._idle_transports.setdefault(origin, transport) is not transport:
                await transport.aclose()
            elif len(self._idle_transports) > min(MAX_IDLE_HOSTS, get_max_http_connections()):
                await self._idle_transports.pop(next(iter(self._idle_transports))).aclose()

    def _create_transport(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        try:
            return (
                httpx.AsyncHTTPTransport(get_ssl_context(), proxy=proxy)
                if proxy
                else SsrfSafeTransport(self.allowed_networks)
            )
        except ValueError, httpx.InvalidURL:
            raise FetchError(Message(MessageCode.INVALID_PROXY)) from None

    async def _read_body(self, response: httpx.Response) -> bytes:
        """Reads and decompresses a body up to the size limit."""
        encoding = response.headers.get("content-encoding", "").strip().lower().removeprefix("x-")
        chunks = response.aiter_raw()
        if encoding in ("gzip", "deflate"):
            compressed_response = httpx.Response(
                200, headers={"content-encoding": encoding}, content=self._iter_compressed_chunks(response)
            )
            chunks = compressed_response.aiter_bytes()
        body_chunks, size = [], 0
        try:
            async for chunk in chunks:
                body_chunks.append(chunk)
                self._check_size(size := size + len(chunk))
        except httpx.DecodingError:
            raise FetchError(Message(MessageCode.INVALID_COMPRESSION)) from None
        return b"".join(body_chunks)

    async def _iter_compressed_chunks(self, response: httpx.Response) -> AsyncIterator[bytes]:
        """Yields the raw body in small chunks, because httpx inflates a whole chunk at once, up to 1,000 times."""
        async for chunk in response.aiter_raw(COMPRESSED_CHUNK_BYTES):
            self._check_size(response.num_bytes_downloaded)
            yield chunk

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise FetchError(Message(MessageCode.RESPONSE_TOO_LARGE, {"megabytes": self.max_bytes / 10**6}))

    async def aclose(self) -> None:
        while self._idle_transports:
            await self._idle_transports.popitem()[1].aclose()


def _convert_transport_error(error: Exception, *, is_proxied: bool) -> FetchError:
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return FetchError(Message(MessageCode.UNTRUSTED_CERTIFICATE, {"reason": cause.verify_message.rstrip(".")}))
    if isinstance(error, httpx.ProxyError | httpx.ConnectError | ssl.SSLError):
        code = MessageCode.PROXY_CONNECTION_FAILED if is_proxied else MessageCode.CONNECTION_FAILED
        return HostUnreachableError(Message(code), is_transient=True)
    return FetchError(Message(MessageCode.CONNECTION_LOST), is_transient=True)
