"""Types, Protocols and small helpers that all layers share. Nothing here opens a file or a connection."""
