"""Reads and writes Ax's snapshots, and runs its analyses."""
