"""Keeps clients that never finish a request from using up the web server's connections."""

import asyncio
from typing import ClassVar

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


class EvictingProtocol(H11Protocol):
    """Above `max_connections`, a new connection evicts the oldest one that is still waiting for its client's request.

    It extends the h11 protocol because the faster parser, httptools, does not limit the size of headers.
    """

    max_connections: ClassVar[int] = 1000
    _open_connections: ClassVar[dict[EvictingProtocol, None]] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._open_connections[self] = None
        if len(self._open_connections) > self.max_connections:
            oldest_protocol = next(
                protocol
                for protocol in self._open_connections
                if protocol.conn.their_state in (h11.IDLE, h11.SEND_BODY)
            )
            del self._open_connections[oldest_protocol]
            oldest_protocol.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_connections.pop(self, None)
        super().connection_lost(exc)
