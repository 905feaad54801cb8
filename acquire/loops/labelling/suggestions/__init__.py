"""A machine's labels, from a column, a command or an LLM. They are evidence for the model, and never answers."""
