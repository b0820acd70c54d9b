"""An installation's database in one file, which restores to SQLite or PostgreSQL."""
