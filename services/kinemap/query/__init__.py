"""Nearest, between and analogy queries on any run's space."""
