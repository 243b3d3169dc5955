"""Lists, search and reactions, and the preferences, interests and filters that shape them."""
