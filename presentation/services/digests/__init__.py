"""Use cases for reading digests: Today, the archive, feeds and previews."""
