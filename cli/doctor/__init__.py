"""What `mien doctor` tests."""
