"""Offers acquire's search through other tools' interfaces: `optuna` and `sklearn`."""
