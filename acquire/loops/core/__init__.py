"""The loop that every kind of campaign shares. It imports no kind."""
