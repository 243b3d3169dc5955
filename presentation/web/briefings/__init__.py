"""Briefings: their settings, their review, and the pages that recipients read."""
