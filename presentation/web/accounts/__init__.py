"""Sign-in, one-time links and user administration."""
