"""What a triage is turned into, beside the summary in the terminal."""
