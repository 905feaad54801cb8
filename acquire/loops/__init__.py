"""Campaigns: the rounds of fitting, choosing and answering."""
