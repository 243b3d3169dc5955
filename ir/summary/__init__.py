"""Extractive summarisation. Each method has a module, and `methods.summarise_document` selects one by name."""
