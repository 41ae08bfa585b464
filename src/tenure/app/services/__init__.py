"""Wires queues, workflows, schedules and hooks into a system."""
