"""The numerical work of the `words` surrogate."""
