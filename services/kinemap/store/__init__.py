"""Runs in SQL, and their artifacts in an object store."""
