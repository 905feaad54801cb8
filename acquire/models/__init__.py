"""A fitted model, in the user's own classes and units."""
