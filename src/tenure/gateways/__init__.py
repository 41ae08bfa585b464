"""Chat platforms, as translators over one contract."""
