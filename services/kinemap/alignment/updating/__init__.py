"""Adds later exports to an alignment. It relinks the cases that they touch, and shares the rest with the run before."""
