"""The ir tier's results: vectors, summaries, categories and stories."""
