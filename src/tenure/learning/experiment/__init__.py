"""Tests whether persistent specialists learn better than one generalist: the design, the statistics and the report."""
