"""Workflows, for schedules, hooks and every surface."""
