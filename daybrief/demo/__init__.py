"""Invented news, served on this machine for `daybrief demo`."""
