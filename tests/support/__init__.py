"""Fixtures and builders that tests of several layers share."""
