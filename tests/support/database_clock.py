"""Overrides the database clock, which is the only clock that the queue and the digest worker read."""

from datetime import datetime

from db.connection import Connection, fetch_scalar


class DatabaseClock:
    """Shadows Postgres's `now()` on one connection through `search_path`. Time keeps advancing after `set_time`."""

    def __init__(self, conn: Connection, start_time: datetime) -> None:
        self._conn = conn
        conn.execute(
            """
            CREATE SCHEMA clock;
            CREATE FUNCTION clock.now() RETURNS timestamptz LANGUAGE sql STABLE
            RETURN pg_catalog.now() + coalesce(current_setting('clock.ahead', true), '0')::interval;
            SET search_path = public, clock, pg_catalog;
            ALTER TABLE analyses ALTER analysed_at SET DEFAULT now();
            ALTER TABLE feeds ALTER created_at SET DEFAULT now();
            ALTER TABLE deliveries ALTER created_at SET DEFAULT now();
            """
        )
        self.set_time(start_time)

    def set_time(self, timestamp: datetime) -> None:
        self._conn.execute("SELECT set_config('clock.ahead', (%s - pg_catalog.now())::text, false)", [timestamp])

    def build_environment(self) -> dict[str, str]:
        """Returns the environment variables that apply the same clock offset to another process's connections."""
        offset_seconds = fetch_scalar(self._conn, "SELECT extract(epoch FROM now() - pg_catalog.now())")
        return {"PGOPTIONS": f"-c search_path=public,clock,pg_catalog -c clock.ahead={offset_seconds}s"}
