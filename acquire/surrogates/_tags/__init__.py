"""What tagging needs of any surrogate."""
