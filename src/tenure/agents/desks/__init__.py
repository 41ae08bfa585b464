"""The folders in which specialists work in place of the user's own."""
