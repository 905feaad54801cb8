"""What a round takes into account besides the results, and the reasons that it gives."""
