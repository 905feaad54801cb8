"""Bandits: each choice is an action for a context, and only that action's reward comes back."""
