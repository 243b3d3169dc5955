"""Tier 2: language, sentences, nouns, stems and keyword statistics."""
