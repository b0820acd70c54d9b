"""From a call's events to its verdict."""
