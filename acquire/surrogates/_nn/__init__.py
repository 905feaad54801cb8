"""Holds what the networks share: layers, the trainer and its options."""
