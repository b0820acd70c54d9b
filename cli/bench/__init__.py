"""What `mien bench` measures, one stage to a file."""
