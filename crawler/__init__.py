"""Tier 1: fetches feeds and their items' pages, and extracts sanitised text from them."""
