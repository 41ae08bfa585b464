"""Specialists: their positions, what judges their work, and what they earn by it."""
