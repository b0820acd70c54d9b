"""The browser pages and the overlay element, served as they are from `static/`."""
