"""From files to records: reading, ordering, dating and parsing."""
