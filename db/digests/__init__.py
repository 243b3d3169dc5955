"""Digests and briefings: their candidate articles, storage, alerts and deliveries."""
