"""Trials from elsewhere: the campaign's own, or those of related problems."""
