import numpy as np
import torch

from acquire.encoders.features import InputLayout
from acquire.surrogates._prior.means import Centres, Imitation
from acquire.surrogates.likelihoods import Categorical

CLASSES, WIDTH = 20, 64


def clusters():
    """Twenty rows of each class, and the classes' true centres. The first rows are one of each."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(CLASSES, WIDTH))
    return (np.tile(centres, (20, 1)) + 0.5 * random.normal(size=(20 * CLASSES, WIDTH))).astype(np.float32), centres


def left_out_accuracy(pool, names):
    layout = InputLayout(embeddings=(WIDTH,), pool=pool, class_names=names.astype(np.float32))
    y = torch.arange(CLASSES)
    _, left_out = Centres.fit(layout, torch.from_numpy(pool[:CLASSES]), y, Categorical(CLASSES))
    return (left_out.argmax(1) == y).float().mean()


def test_a_class_with_one_label_is_predicted_without_it_only_if_its_name_says_where_it_lies():
    pool, centres = clusters()
    assert left_out_accuracy(pool, centres) == 1
    assert left_out_accuracy(pool, np.random.default_rng(1).normal(size=centres.shape)) < 0.25


def test_an_imitation_is_fitted_again_only_when_the_suggestions_change():
    pool = clusters()[0]
    x, y = torch.from_numpy(pool[:0]), torch.zeros(0, dtype=torch.int64)

    def imitation(shift):
        layout = InputLayout(pool=pool, suggested=(np.arange(len(pool)) + shift) % 2)
        return Imitation.fit(layout, x, y, Categorical(2))[0]

    first = imitation(0)
    assert imitation(0).posterior is first.posterior
    rows = torch.from_numpy(pool[:CLASSES])
    assert (imitation(1)(rows).argmax(1) != first(rows).argmax(1)).all()
