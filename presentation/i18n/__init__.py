"""Renders numbers, times, language names and stored message codes as text."""
