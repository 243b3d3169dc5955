"""File and markup formats: OPML, stars, Markdown and Atom."""
