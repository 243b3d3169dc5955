"""The Google Reader API, through which feed apps sync."""
