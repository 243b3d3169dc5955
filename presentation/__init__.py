"""Tier 4: profiles, ranking and digests, on the web, by mail and through the API."""
