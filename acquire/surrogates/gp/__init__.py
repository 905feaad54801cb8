"""Gaussian processes. One method to a file; the underscored files are their shared parts."""
