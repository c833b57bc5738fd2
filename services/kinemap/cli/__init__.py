"""The kinemap command."""
