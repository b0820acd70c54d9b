"""The weights that mien ships or downloads, and the files that hold them."""
