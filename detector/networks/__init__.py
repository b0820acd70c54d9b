"""The catalogue of networks, and their torch modules, which the server never imports."""
