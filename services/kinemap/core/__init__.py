"""Plain data types, limits and errors."""
