"""Feeds, their items and articles, and the crawler's persistent state."""
