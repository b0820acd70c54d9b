"""What lets several replicas act as one server. One process alone takes the same path."""
