"""Learning that starts runs: cases, trials and rounds."""
