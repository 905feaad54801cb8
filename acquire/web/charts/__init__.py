"""Builds tables, and Plotly figures as plain dicts, from the loops' results."""
