"""Groups the articles about one event into a story."""
