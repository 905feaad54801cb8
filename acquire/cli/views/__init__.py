"""Turns statuses and results into text for people."""
