"""What starts work when nobody asks: schedules and hooks."""
