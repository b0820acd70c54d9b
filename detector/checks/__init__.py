"""The checks, one to a file. `base` has their interface, and `catalogue` lists them."""
