"""Breeds variants of one skill on development cases. What runs them is in `app.learning.evolving`."""
