"""Vector models: what they are, what is true in them, and how they are stored."""
