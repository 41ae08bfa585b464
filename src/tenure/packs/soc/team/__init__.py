"""The four specialists' tools, checks and records."""
