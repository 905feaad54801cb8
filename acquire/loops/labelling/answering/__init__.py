"""Reads, checks and stores labels, from a person or a command."""
