"""Wires specialists into a system."""
