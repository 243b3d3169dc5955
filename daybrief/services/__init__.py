"""The embedded Postgres and Redis, which run when no external ones are configured."""
