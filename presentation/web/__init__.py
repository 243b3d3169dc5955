"""The web app: server-rendered pages for readers, operators and admins."""
