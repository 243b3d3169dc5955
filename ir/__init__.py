"""Tier 3: embedding, category, summary and story."""
