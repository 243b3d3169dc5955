"""Articles and stories as one reader sees them, and the import and export of stars."""
