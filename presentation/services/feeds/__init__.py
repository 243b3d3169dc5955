"""Feeds, subscriptions and folders."""
