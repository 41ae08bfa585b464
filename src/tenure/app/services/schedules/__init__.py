"""Schedules: keeping them, firing them, and reporting what came of each slot."""
