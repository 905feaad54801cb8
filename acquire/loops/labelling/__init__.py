"""Labelling campaigns: choosing the rows of a pool to ask about."""
