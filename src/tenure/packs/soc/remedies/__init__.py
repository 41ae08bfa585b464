"""Changes to a machine that a person has approved, and that can be taken back."""
