"""Runs an experiment through the real product, in homes of its own."""
