"""A table of candidates as a campaign's space, with its edits and rules."""
