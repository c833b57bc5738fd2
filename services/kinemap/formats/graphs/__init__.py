"""Worlds as graph files."""
