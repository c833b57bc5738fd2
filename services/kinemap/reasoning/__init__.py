"""Logic and its vector models."""
