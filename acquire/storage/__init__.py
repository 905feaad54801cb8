"""Campaigns in a SQL database: facts only, changed in short transactions."""
