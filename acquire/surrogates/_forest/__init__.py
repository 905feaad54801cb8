"""Grows decision trees with NumPy, and predicts with them on any device."""
