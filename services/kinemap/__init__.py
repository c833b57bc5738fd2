"""Recover which law connects which states from two logs with no shared key."""
