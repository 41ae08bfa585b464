"""Wires the canvas into a system: its tools, what the model is told, and the forms that runs wait for."""
