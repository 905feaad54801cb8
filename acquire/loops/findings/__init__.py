"""What a report shows beyond the status and the history, as plain values. Most of it takes a fitted model."""
