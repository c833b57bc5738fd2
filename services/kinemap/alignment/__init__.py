"""Matchers, maps and their scores."""
