"""Stores campaigns in a SQL database: facts only, changed in short transactions."""
