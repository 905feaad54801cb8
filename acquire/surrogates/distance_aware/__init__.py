"""Networks whose uncertainty grows with distance from the labels. One method to a file."""
