"""Turns texts and images into vectors, with a pretrained model where one is installed."""
