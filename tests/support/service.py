"""A real `convlog serve` process for a test."""
