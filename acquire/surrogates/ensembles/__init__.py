"""Networks whose draws are members, or masks of one network. One method to a file."""
