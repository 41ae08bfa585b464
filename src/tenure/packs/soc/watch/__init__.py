"""Follows the logs round the clock."""
