"""From cached features to a checkpoint."""
