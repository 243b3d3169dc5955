"""Rebuilds the shipped models from public data. It needs scikit-learn, in a separate virtual environment."""
