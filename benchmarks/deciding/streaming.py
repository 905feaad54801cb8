"""The peak memory and the CPU time of `acquire predict`, by the length of a CSV file of 32 numbers a row."""

import logging
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd

import acquire


def main() -> None:
    logging.getLogger("acquire").setLevel(logging.ERROR)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(10_000, 32)).round(4)).add_prefix("x")
    campaign = acquire.label(rows.assign(label=rows["x0"] > 0), simulate=True, budget=60, db=":memory:")
    campaign.run()
    header, _, body = rows.to_csv(index=False).partition("\n")
    print("| rows | peak MB | seconds |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        campaign.model().save(f"{folder}/model")
        for copies in (10, 30, 100):
            with open(f"{folder}/rows.csv", "w") as file:
                file.writelines([f"{header}\n", *[body] * copies])
            command = [
                sys.executable,
                "-m",
                "acquire",
                "predict",
                "rows.csv",
                "--model=model",
                "--out=out.csv",
                "--device=cpu",
            ]
            process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            print(
                f"| {copies * len(rows):,} | {usage.ru_maxrss / 1024:.0f} | {usage.ru_utime + usage.ru_stime:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
