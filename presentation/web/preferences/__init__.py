"""A reader's settings."""
