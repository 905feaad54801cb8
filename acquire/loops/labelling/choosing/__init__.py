"""The steps of a round: from the answers to a model, and from the model to a batch."""
