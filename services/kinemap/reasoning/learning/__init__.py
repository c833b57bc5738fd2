"""Finding vector models of a theory."""
