"""Several people on one labelling campaign."""
