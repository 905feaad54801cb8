"""Screening: a search for nearly all rows of one class."""
