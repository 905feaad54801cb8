"""Plotly figures as plain dicts, and tables, from what the loops find."""
