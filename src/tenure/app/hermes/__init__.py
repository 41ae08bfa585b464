"""Moving in from Hermes Agent. The source is only read, and all of this blocks."""
