"""Implements `doctor`: what a bug report needs to know of the installation, the database and the devices."""
