"""Graphs, walks and log import."""
