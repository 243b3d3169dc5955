"""Reading pages: digests, article lists, stories, articles and feedback."""
