"""Shared benchmark helpers: synthetic data, peer servers and resource measurement."""
