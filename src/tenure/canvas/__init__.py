"""Typed blocks that a person and an agent both see."""
