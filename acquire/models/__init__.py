"""Holds fitted models, which speak in the user's own classes and units."""
