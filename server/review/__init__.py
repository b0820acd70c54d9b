"""What staff use to oversee many sessions: counts by day, and lists as spreadsheets."""
