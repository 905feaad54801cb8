"""Trains a small network on scikit-learn's digits. Its only concession to tuning is the last line of its loop.

acquire tune digits_space.yaml --budget 30 -- python train_digits.py --lr {lr} --units {units} \
    --decay {decay} --solver {solver} --momentum {momentum}
"""

import argparse

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1e-3)
parser.add_argument("--units", type=int, default=64)
parser.add_argument("--decay", type=float, default=1e-4)
parser.add_argument("--solver", default="adam")
parser.add_argument("--momentum", type=float, default=0.9)
options = parser.parse_args()

x, y = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(x / 16, y, random_state=0)
network = MLPClassifier(
    options.units,
    solver=options.solver,
    learning_rate_init=options.lr,
    alpha=options.decay,
    momentum=options.momentum,
    random_state=0,
)
for epoch in range(1, 41):
    network.partial_fit(x_train, y_train, classes=range(10))
    print(f"step={epoch} loss={log_loss(y_valid, network.predict_proba(x_valid))}")
