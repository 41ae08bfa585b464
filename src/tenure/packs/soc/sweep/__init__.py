"""Compares what is installed with a local file of OSV advisories."""
