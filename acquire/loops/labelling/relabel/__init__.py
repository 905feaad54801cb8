"""Renames, merges and splits a campaign's classes."""
