"""Turns rows into the features that a surrogate is fitted on."""
