"""Preprocessed article text and term statistics."""
