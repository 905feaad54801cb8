import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from acquire.data.pools.build import infer_schema, make_part, read_source
from acquire.data.pools.pool import Pool
from acquire.encoders.scaling import Scaler
from acquire.encoders.tabular import ArrayEncoder, TableEncoder

random = np.random.default_rng(0)


def fit_encoder(pool):
    return (ArrayEncoder if pool.schema.shape else TableEncoder).fit(pool)


def pool_of(rows, like=None):
    source = read_source(rows, [])
    schema = like.schema if like else infer_schema(source, "label", None, [], {})
    return Pool(schema, [make_part(source, schema, [None] * len(source.table))])


def encoded(rows):
    pool = pool_of(rows)
    return fit_encoder(pool)(pool)[np.arange(len(pool))]


def test_ordinary_columns_are_standardised():
    values = random.uniform(size=(5000, 3)) * [1e-6, 1, 1e6] + [0, 1e9, 0]
    assert Scaler.fit(values)(values) == pytest.approx(StandardScaler().fit_transform(values), abs=0.01)


def test_one_wild_cell_does_not_squash_its_column():
    values = np.append(random.normal(size=99), 1e12)[:, None]
    scaled = Scaler.fit(values)(values)
    assert scaled[:-1].std() > 0.8 and scaled[-1] == 10


def test_pixels_share_one_scale():
    pixels = 255.0 * (random.random((400, 64)) < np.linspace(0.02, 0.5, 64))
    scaled = Scaler.fit(pixels)(pixels)
    assert np.ptp(scaled, axis=0) == pytest.approx(np.ptp(scaled[:, 0]), rel=1e-5)
    assert scaled.var(0).mean() == pytest.approx(1, rel=1e-3)


def test_empty_cells_are_marked_and_categories_ignore_letter_case():
    features = encoded(pd.DataFrame({"x": [1.0, None, 3.0, None], "kind": ["Red", "red", "blue", None]}))
    assert features.tolist() == [[-1, 0, 0, 0, 1], [0, 1, 0, 0, 1], [1, 0, 0, 1, 0], [0, 1, 1, 0, 0]]


def test_dates_give_their_time_and_their_place_in_the_week():
    features = encoded(pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30)}))
    assert features.shape == (30, 3)
    assert np.diff(features[1:-1, 0]).min() > 0
    assert features[:-7, 1:] == pytest.approx(features[7:, 1:], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ticket", [f"T-{n}" for n in range(40)]),
        ("n", random.permutation(40) + 1000),
        ("entry", np.cumsum(random.integers(1, 99, 40))),
        ("customer_id", random.permutation(10**6)[:40]),
        ("code", [f"{n:07}" for n in random.permutation(10**6)[:40]]),
    ],
)
def test_an_id_like_column_is_no_feature(name, values, caplog):
    frame = pd.DataFrame({"x": random.normal(size=40), "salary": random.permutation(10**6)[:40]})
    assert np.array_equal(encoded(frame.assign(**{name: values})), encoded(frame))
    assert encoded(frame).shape[1] == 2
    assert f"Column {name!r} differs in nearly every row" in caplog.text


def test_a_running_number_that_is_the_only_column_is_a_feature():
    assert encoded(pd.DataFrame({"dose": range(20)})).shape == (20, 1)


def test_a_category_first_seen_at_prediction_is_none_of_the_others():
    pool = pool_of(pd.DataFrame({"kind": ["a", "b"]}))
    assert fit_encoder(pool)(pool_of(pd.DataFrame({"KIND": ["z", "b"]}), pool)).tolist() == [[0, 0], [0, 1]]


def test_arrays_of_any_shape_are_flattened_and_gaps_marked():
    images = random.normal(size=(6, 2, 2))
    images[0, 0, 0], images[1, 0, 0] = np.nan, np.inf
    features = encoded(images)
    assert features.shape == (6, 5) and np.isfinite(features).all()
    assert features[:, 4].tolist() == [1, 1, 0, 0, 0, 0]
