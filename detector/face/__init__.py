"""From pictures to landmarks, and from landmarks to shape and expression."""
