"""Per-reader article queries: visibility, mutes, filters, lists and reactions."""
