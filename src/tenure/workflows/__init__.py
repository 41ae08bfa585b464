"""Workflows: their definitions, and which tasks may run next."""
