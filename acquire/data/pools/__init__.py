"""Builds the rows to label from files, infers their types and matches them."""
