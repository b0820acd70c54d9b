"""What every package needs: errors, ids, times and files. It imports nothing of mien."""
