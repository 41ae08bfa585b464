"""Judges an answer, and keeps what judges it out of the agent's reach."""
