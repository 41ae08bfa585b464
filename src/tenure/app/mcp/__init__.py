"""MCP servers as tools. A run that has none imports nothing beyond this file."""
