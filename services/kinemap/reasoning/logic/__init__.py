"""What follows from a theory, and truth tables that satisfy it. Nothing here knows of vectors."""
