"""Moved to detector.runners.devices."""

from detector.runners.devices import installed_runtime as installed_runtime
