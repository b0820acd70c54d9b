"""The database: its engines, migrations, encryption, job queue, outbox, audit log and backups."""
