"""Accounts, sign-in, one-time links and tokens."""
