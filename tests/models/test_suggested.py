import numpy as np
import torch

from acquire.models.suggested import Suggested, SuggestionModel


def chance_that_suggestions_hold(x, confidence, is_right, x_new, confidence_new):
    """With two classes, of which the model knows nothing."""
    y = np.arange(len(x)) % 2
    suggested = Suggested(torch.tensor(np.where(is_right, y, 1 - y)), torch.tensor(confidence).float())
    logs, x, x_new = torch.full((len(y), 2), 0.5).log(), torch.tensor(x).float(), torch.tensor(x_new).float()
    model = SuggestionModel.fit(logs, x[:, None], suggested, torch.tensor(y))
    new = Suggested(torch.zeros(len(x_new), dtype=torch.int64), torch.tensor(confidence_new).float())
    return model(logs[: len(x_new)], x_new[:, None], new).exp()[:, 0].numpy()


def test_it_learns_in_which_region_suggestions_go_wrong():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 1500)
    is_right = random.random(1500) < np.where(x < 0, 0.95, 0.4)
    found = chance_that_suggestions_hold(x, np.zeros(1500), is_right, [-0.6, 0.6], [0, 0])
    np.testing.assert_allclose(found, [0.95, 0.4], atol=0.07)


def test_it_learns_what_the_confidence_is_worth():
    random = np.random.default_rng(0)
    confidence = random.uniform(-1, 1, 1500)
    is_right = random.random(1500) < 1 / (1 + np.exp(-1 - 2 * confidence))
    found = chance_that_suggestions_hold(np.zeros(1500), confidence, is_right, [0, 0], [-1, 1])
    np.testing.assert_allclose(found, 1 / (1 + np.exp([1, -3])), atol=0.07)


def test_confidences_count_by_their_order_alone():
    suggested = Suggested.of(np.zeros(3, dtype=np.int64), np.array([99.0, np.nan, 0.2]))
    assert suggested.confidence.tolist() == [0.5, 0.0, -0.5]
