"""Trains a small network to tell two spirals apart, in a fraction of a second. See docs/tutorials/script.md.

It knows nothing of acquire: it takes options, and prints its validation loss as it goes.
"""

import argparse

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--units", type=int, default=16)
parser.add_argument("--momentum", type=float, default=0.9)
options = parser.parse_args()

random = np.random.default_rng(0)
y = np.arange(300) % 2
radius = random.uniform(0.3, 3, 300)
angle = 2.5 * radius + np.pi * y
x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]) + random.normal(0, 0.15, (300, 2))
x = np.column_stack([x, np.ones(300)])
(x_train, x_valid), (y_train, y_valid) = np.split(x, [200]), np.split(y, [200])

inner, outer = random.normal(size=(3, options.units)), np.zeros(options.units)
inner_velocity = outer_velocity = 0
for step in range(1, 301):
    hidden = np.tanh(x_train @ inner)
    error = ((1 + np.tanh(hidden @ outer / 2)) / 2 - y_train) / len(y_train)
    inner_velocity = options.momentum * inner_velocity + x_train.T @ (np.outer(error, outer) * (1 - hidden**2))
    outer_velocity = options.momentum * outer_velocity + hidden.T @ error
    inner -= options.lr * inner_velocity
    outer -= options.lr * outer_velocity
    if step % 100 == 0:
        logits = np.tanh(x_valid @ inner) @ outer
        print(f"after {step} steps: loss={np.mean(np.logaddexp(0, logits) - y_valid * logits):.4f}")
