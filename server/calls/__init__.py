"""The calls in progress: admitting them, scoring them, and who watches them."""
