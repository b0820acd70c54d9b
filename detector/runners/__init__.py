"""Fetches and exports the networks, and runs them on the device that is chosen."""
