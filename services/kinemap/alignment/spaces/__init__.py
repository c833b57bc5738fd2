"""Matching any two spaces: from pairs, from shared tokens, or from nothing."""
