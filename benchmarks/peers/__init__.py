"""Scripts that run in the peers' environments. Each prints what it measured as JSON."""
