"""Moved to detector.runners.choice."""

from detector.runners.choice import open_device as open_device
