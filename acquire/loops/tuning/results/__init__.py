"""Reads, matches and stores what is told about trials."""
