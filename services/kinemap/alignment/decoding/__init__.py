"""Reads sequences with a fitted machine: translation, next steps and the checking of whole logs."""
