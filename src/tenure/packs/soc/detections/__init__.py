"""From records to findings. What each detection remembers is plain data of a bounded size."""
