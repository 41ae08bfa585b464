"""Looking after a whole home: backups, repairs, retention, and the move to PostgreSQL. Everything here blocks."""
