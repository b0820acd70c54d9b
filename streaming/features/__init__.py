"""From media to features, a second at a time."""
