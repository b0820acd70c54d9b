"""What every package needs: errors, ids, times, text and files. It imports nothing of mien."""
