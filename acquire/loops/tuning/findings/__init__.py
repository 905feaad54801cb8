"""What the trials show: the best setting, advice, and the report's figures."""
