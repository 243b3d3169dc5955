"""Pure text functions that several tiers need: tokens, stems, stop words, phrase matching and the embedding."""
