"""How a call becomes a profile, or joins one."""
