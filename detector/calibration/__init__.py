"""How the checks' readings become a score, and the file that holds those weights."""
