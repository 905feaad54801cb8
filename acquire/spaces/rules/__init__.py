"""A lab's rules for a space: forbidden combinations, at most k of n, shared settings and contexts."""
