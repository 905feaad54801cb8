"""The table of experiments: every trial of a tuning campaign, or every choice of a bandit, to read and to edit."""
