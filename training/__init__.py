"""From footage to cached features, and from features to a checkpoint."""
