"""Third parties' networks, built from their weight files."""
