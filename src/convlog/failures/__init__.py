"""From a converter's error to a cause, blockers and a fingerprint."""
