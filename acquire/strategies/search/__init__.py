"""Ways to choose the next trials of a tuning campaign."""
