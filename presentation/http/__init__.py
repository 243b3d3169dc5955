"""What the front ends share: the connection pool, access levels, error statuses and picture responses."""
