"""`python -m cli` is the `mien` command, for a checkout that is not installed."""

from cli import main

main()
