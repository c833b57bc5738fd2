"""Trainers that turn a log into a space."""
