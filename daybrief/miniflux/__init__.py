"""Imports an account from Miniflux."""
