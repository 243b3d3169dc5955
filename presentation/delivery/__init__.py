"""Sends digests and alerts by mail and by webhook."""
