"""Pipelines, sweeps and the life of a run."""
