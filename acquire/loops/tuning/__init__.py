"""Tuning campaigns: trials in a space or from a table, run by us or by a person."""
