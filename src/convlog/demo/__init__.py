"""Sample history for `convlog demo`."""
