"""Briefings, their drafts and recipients, and watches."""
