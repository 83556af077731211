"""Readers of model files and logs."""
