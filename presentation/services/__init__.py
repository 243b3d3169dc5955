"""Every use case: each takes the acting user and typed arguments, authorises, validates and runs one transaction."""
