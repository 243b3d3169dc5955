"""Parses feeds, and matches their items with the stored ones."""
