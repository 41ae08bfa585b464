"""Hooks: their file, the commands that a run waits for, and the actions that it does not."""
