"""Loads the pool of the demo: scikit-learn's bundled handwritten digits."""

import numpy as np
import pandas as pd

TARGET = "digit"
_TEST_ROWS = 450


def digits_pool_and_test() -> tuple[pd.DataFrame, pd.DataFrame]:
    from sklearn.datasets import load_digits

    frame = load_digits(as_frame=True).frame.rename(columns={"target": TARGET})
    # The corners of the images are blank.
    frame = frame.loc[:, frame.std() > 0].rename_axis("id")
    # RandomState's stream is frozen across NumPy versions, so a stored demo always recognises its pool.
    order = np.random.RandomState(0).permutation(len(frame))
    return frame.iloc[np.sort(order[_TEST_ROWS:])], frame.iloc[np.sort(order[:_TEST_ROWS])]
