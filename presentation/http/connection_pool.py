"""The web process's connection pool. It reconnects automatically after a Postgres restart."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated

import anyio
from fastapi import Depends, Request
from psycopg import OperationalError
from psycopg_pool import ConnectionPool, PoolTimeout

from db.connection import CONNECTION_OPTIONS, Connection, configure_connection

POOL_SIZE = 4
CONNECT_TIMEOUT_SECONDS = 2
SLOT_TIMEOUT_SECONDS = 15


class DatabasePool:
    def __init__(self, database_url: str) -> None:
        self.connections: ConnectionPool[Connection] = ConnectionPool(
            database_url,
            kwargs=CONNECTION_OPTIONS,
            configure=configure_connection,
            min_size=1,
            max_size=POOL_SIZE,
            num_workers=1,
            timeout=CONNECT_TIMEOUT_SECONDS,
            # A short timeout lets the next request reconnect at once, instead of waiting for a long backoff.
            reconnect_timeout=CONNECT_TIMEOUT_SECONDS,
            open=False,
        )
        # Requests wait here, not in worker threads, which the requests that hold a connection need to finish.
        self.semaphore = anyio.Semaphore(POOL_SIZE)

    def acquire_connection(self) -> Connection:
        conn = self.connections.getconn()
        try:
            self.connections.check_connection(conn)
        except OperationalError:
            # Postgres has restarted, so the idle connections are broken too.
            self.connections.putconn(conn)
            self.connections.check()
            return self.connections.getconn()
        return conn

    async def run_query[T](self, query: Callable[[Connection], T]) -> T:
        """Runs `query` in a worker thread once a pool slot is free, for code that has no `DatabaseDependency`."""

        def run_with_connection() -> T:
            with self.connections.connection() as conn:
                return query(conn)

        async with self.semaphore:
            return await anyio.to_thread.run_sync(run_with_connection)


class PoolSlot:
    """A reserved pool slot. The first access to `conn` may block, so make it in a worker thread."""

    def __init__(self, pool: DatabasePool) -> None:
        self._pool = pool
        self._conn: Connection | None = None

    @property
    def conn(self) -> Connection:
        self._conn = self._conn or self._pool.acquire_connection()
        return self._conn

    def release(self) -> None:
        try:
            if self._conn:
                self._pool.connections.putconn(self._conn)
        finally:
            self._pool.semaphore.release()


async def _acquire_pool_slot(request: Request) -> AsyncIterator[PoolSlot]:
    pool: DatabasePool = request.app.state.pool
    with anyio.move_on_after(SLOT_TIMEOUT_SECONDS) as timeout_scope:
        await pool.semaphore.acquire()
    if timeout_scope.cancelled_caught:
        raise PoolTimeout(f"all {POOL_SIZE} connections were busy for {SLOT_TIMEOUT_SECONDS} seconds")
    slot = PoolSlot(pool)
    try:
        yield slot
    finally:
        slot.release()


# scope="function" releases the slot before the response is sent, so that a slow client holds no connection.
DatabaseDependency = Annotated[PoolSlot, Depends(_acquire_pool_slot, scope="function")]
