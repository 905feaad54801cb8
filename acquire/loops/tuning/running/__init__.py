"""Runs trials: as commands or Python functions, several at once."""
