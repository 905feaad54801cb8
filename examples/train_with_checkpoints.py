"""Trains a torch network on scikit-learn's digits, and carries on from the checkpoint in its folder.

acquire tune checkpoints_space.yaml --budget 40 -- python train_with_checkpoints.py --lr {lr} --units {units} \
    --dropout {dropout} --epochs {epochs} --checkpoint {checkpoint}
"""

import argparse
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn


def train(lr: float, units: int, dropout: float, epochs: int, checkpoint: str) -> float:
    images, digits = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(digits)
    torch.manual_seed(0)
    training, validation = torch.randperm(len(x)).split(1300)
    network = nn.Sequential(nn.Linear(64, units), nn.ReLU(), nn.Dropout(dropout), nn.Linear(units, 10))
    optimizer = torch.optim.SGD(network.parameters(), lr=lr, momentum=0.9)

    path, done = Path(checkpoint, "state.pt"), 0
    if path.exists():
        state = torch.load(path)
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epoch"]

    for epoch in range(done + 1, epochs + 1):
        torch.manual_seed(epoch)  # So a run that carries on is the same as an unbroken one.
        for rows in training[torch.randperm(len(training))].split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimizer.step()
        # Saved under another name first, so that a kill never leaves half a checkpoint.
        state = {"network": network.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        torch.save(state, path.with_suffix(".new"))
        path.with_suffix(".new").replace(path)

    with torch.no_grad():
        return nn.functional.cross_entropy(network.eval()(x[validation]), y[validation]).item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name, kind in {"lr": float, "units": int, "dropout": float, "epochs": int, "checkpoint": str}.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    print(f"loss={train(**vars(parser.parse_args()))}")
