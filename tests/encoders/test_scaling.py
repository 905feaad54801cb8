import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew, spearmanr

import acquire
from acquire.encoders.scaling import Scaler


def scaled(values, warps=True):
    return Scaler.fit(values, warps=warps)(values)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_is_drawn_in_and_the_order_is_kept(sign):
    values = sign * np.random.default_rng(0).lognormal(sigma=2, size=(2000, 1))
    features = scaled(values)[:, 0]
    assert abs(skew(values[:, 0])) > 5 and abs(skew(features)) < 1
    assert spearmanr(features, values[:, 0]).statistic > 0.9999 and features.std() == pytest.approx(1, abs=0.05)


def test_a_symmetric_column_is_only_standardised_even_with_one_wild_cell():
    values = np.random.default_rng(0).normal(size=(1000, 1))
    values[0] = 1e9
    assert scaled(values) == pytest.approx(scaled(values, warps=False), abs=1e-6)


def test_many_columns_are_pixels_only_if_their_ranges_are_alike():
    random = np.random.default_rng(0)
    pixels = 255.0 * (random.random((1000, 40)) < np.linspace(0.01, 0.5, 40))
    assert np.array_equal(scaled(pixels), scaled(pixels, warps=False))
    table = np.column_stack([random.random((1000, 39)), random.lognormal(sigma=2, size=1000)])
    assert scaled(table, warps=False)[:, -1].std() < 0.2 and scaled(table).std(0) == pytest.approx(1, abs=0.05)


def test_empty_constant_and_rare_columns_stay_finite_and_near():
    values = np.column_stack([np.full(200, np.nan), np.ones(200), np.arange(200) == 0, np.exp(np.arange(200) / 20)])
    values[5, 3] = np.nan
    features = scaled(values)
    assert features.shape == (200, 5) and not features[:, :2].any() and np.abs(features).max() < 3


def test_a_campaign_stored_without_warps_keeps_its_plain_scaling(monkeypatch):
    frame = pd.DataFrame({"size": np.exp(np.arange(100) / 10), "label": ["a", "b", None, None] * 25})

    def skewed_columns():
        campaign = acquire.label(frame, "label", surrogate="gp", db=":memory:")
        return campaign.model()._core.encoder.table.scaler.skewed.tolist()

    assert skewed_columns() == [0]
    monkeypatch.setattr(
        "acquire.loops.labelling.create.asdict", lambda schema: {k: v for k, v in vars(schema).items() if k != "warps"}
    )
    assert skewed_columns() == []
