"""The candidates of `auto` that start from class names or from a machine's suggestions."""
