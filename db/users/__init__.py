"""Accounts, their credentials, and readers' preferences, interests and watches."""
