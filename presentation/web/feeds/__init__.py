"""Pages for feeds, filters and categories: readers' choices and operators' administration."""
