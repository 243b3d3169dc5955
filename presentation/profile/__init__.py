"""Learns a reader's interests from their reactions."""
