"""Fails any test in which the never-raise guard caught something."""
