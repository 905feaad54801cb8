"""Alembic revisions. They import no other part of acquire, and a released one never changes."""

VERSION_TABLE = "acquire_version"

# Listed here so that opening a current database need not import Alembic.
REVISIONS = ("0001", "0002", "0003", "0004")
