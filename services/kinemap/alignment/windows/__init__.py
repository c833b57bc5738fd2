"""Links logs that are too large for one process, a window of time at a time. docs/large-logs.md has the method."""
