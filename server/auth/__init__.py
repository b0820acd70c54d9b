"""API keys, tokens, signing in, and the installation's secret."""
