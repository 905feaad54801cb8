"""Campaigns with several targets, which share one pool and one batch. Each target has its own model and grade."""
