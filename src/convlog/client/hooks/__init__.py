"""One module a converter."""
