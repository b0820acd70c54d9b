"""From videos to cached features."""
