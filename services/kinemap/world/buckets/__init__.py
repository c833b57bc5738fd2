"""Imports a log that is too large for one process: its files are cut into chunks, and shuffled by case."""
