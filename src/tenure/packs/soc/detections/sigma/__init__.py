"""Sigma rules: pySigma reads them, and they are matched here, one line at a time."""
