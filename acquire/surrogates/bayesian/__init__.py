"""Approximate posteriors over a network's weights. One method to a file."""
