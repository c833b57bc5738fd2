"""The job engine and its child processes."""
