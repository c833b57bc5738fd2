"""Formulas, and the files that hold them."""
