"""Implements compare, evaluate and predict, which store no campaign."""
