"""Turns scores into a batch of rows."""
