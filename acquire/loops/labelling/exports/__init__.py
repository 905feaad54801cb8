"""What is made from a campaign's model: labels for every row, a saved model, and the report's figures."""
