"""SNGP on frozen sentence embeddings of CLINC150: accuracy, calibration, and telling out-of-scope queries."""

import argparse
import logging
from pathlib import Path

import pandas as pd
import torch

import acquire

MODELS = ["all-MiniLM-L6-v2", "all-mpnet-base-v2"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("acquire").setLevel(logging.ERROR)
    rows = pd.read_csv(options.data / "clinc150.csv.gz")
    train, test, ood = (
        rows[(rows["split"] == split) & ((rows["intent"] == "oos") == is_out)].drop(columns="split")
        for split, is_out in (("train", False), ("test", False), ("test", True))
    )
    print("| features | accuracy | ECE | AUROC | AUPR |\n" + "| --- " * 5 + "|")
    for model in options.models:
        given = {"text": "text", "encoder": f"sentence-transformers/{model}", "device": options.device}
        (result,) = acquire.evaluate(train, "intent", test=test, ood=ood, surrogate="sngp", **given)["results"]
        print(
            "| {} | {accuracy:.1%} | {ece:.4f} | {ood_auroc:.3f} | {ood_aupr:.3f} |".format(model, **result), flush=True
        )


if __name__ == "__main__":
    main()
