import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge

import acquire
from acquire.surrogates import Categorical, Words
from acquire.surrogates._words.ridge import Ridge


def rows(count=40):
    random = np.random.default_rng(0)
    words = sparse.csr_array(sparse.random(count, 30, density=0.2, random_state=0, dtype=np.float32))
    return words, random.normal(size=(count, 5)).astype(np.float32) / 2, random


def test_the_weights_and_the_left_out_scores_agree_with_scikit_learn():
    words, dense, random = rows()
    ridge = Ridge(words, dense, random.normal(size=(40, 2)), random.uniform(0.5, 5, 40))
    kernel = 0.7 * (words @ words.T).toarray() + 0.3 * dense @ dense.T

    def dual(kept):
        fitted = KernelRidge(kernel="precomputed")
        return fitted.fit(kernel[kept, kept] + 1, ridge.targets[kept], 1 / ridge.noise[kept]).dual_coef_

    of_words, of_dense = ridge.weights(0.3)
    assert words @ of_words + dense @ of_dense == pytest.approx(kernel @ dual(slice(None)), abs=1e-3)
    assert ridge.left_out(0.3)[0][0] == pytest.approx(kernel[0, 1:] @ dual(slice(1, None)), abs=1e-4)


@pytest.mark.parametrize("sought", [None, 1])
def test_the_weight_goes_to_the_features_that_predict(sought):
    words, dense, _ = rows(200)
    shares = []
    for signal in (words[:, :4].sum(1), dense[:, 0]):
        y = torch.from_numpy(signal > np.quantile(signal, 0.6)).long()
        fitted = Words().with_words(words * 0.7, sought).fit(torch.from_numpy(dense), y, Categorical(2), 0)
        shares.append(fitted.diagnostics["share of embeddings"])
    assert shares[0] < 0.17 < shares[1]


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_a_campaign_learns_from_the_end_of_a_long_text_and_exports_its_words(task):
    codes = np.arange(60) % 3
    texts = [f"{'lorem ipsum ' * 500} row{row} {f'code{code} ' * 5}" for row, code in enumerate(codes)]
    pool = pd.DataFrame({"text": texts, "label": np.where(np.arange(60) < 30, codes, None)})
    options = {"text": "text", "encoder": "tfidf", "task": task, "surrogate": "words", "audit": 0.5}
    campaign = acquire.label(pool, db=":memory:", **options)
    campaign.tell({proposal.id: codes[int(proposal.id)] for proposal in campaign.ask(6)})
    (model := campaign.model()).save("model")
    predicted = acquire.load_model("model").predict(pool.tail(9))
    assert predicted.tolist() == model.predict(pool.tail(9)).tolist()
    assert predicted.astype(float).round().tolist() == codes[-9:].tolist()
    assert acquire.report(campaign, "report.html")
