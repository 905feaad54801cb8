"""Cheap looks: trials that run at less than the full value of a `fidelity` parameter."""
