"""Finds the points of a space where a score is highest."""
