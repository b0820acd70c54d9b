"""From videos to a profile, and the child process in which the server does that."""
