"""Runs trials as commands or functions, and stops hopeless ones early."""
