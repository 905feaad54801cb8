"""What every task must do, so that a new one is checked by adding an example here."""

import json
from pkgutil import iter_modules

import numpy as np
import pytest
import torch

from acquire import InputError, tasks
from acquire.evaluation.metrics import sign_of
from acquire.models.targets import target_type
from acquire.tasks import task_named

NAMES = [module.name for module in iter_modules(tasks.__path__) if module.name not in ("base", "_several")]
# Cells as typed, and the answers that they mean.
EXAMPLES = {
    "classify": (["cat", "dog", "CAT", "cat", ""], ["cat", "dog", "cat", "cat", None]),
    "regress": (["1,5", "2", "-3,25", "7", "NA"], [1.5, 2.0, -3.25, 7.0, None]),
    "tags": (["b|a", '["A"]', "[]", "c", ""], ["a|b", "a", "none", "c", None]),
}


@pytest.mark.parametrize("name", NAMES)
def test_a_task_reads_cells_as_typed(name):
    cells, answers = EXAMPLES[name]
    assert task_named(name).read_answers(cells, str, [], closed=False, distinct=False, decimal=None) == answers


@pytest.mark.parametrize("name", NAMES)
def test_a_task_and_its_target_agree(name):
    task, answers = task_named(name), EXAMPLES[name][1][:-1]
    target = target_type(name).of(answers)
    assert target_type(name)(**json.loads(json.dumps(vars(target)))) == target
    assert (target.classes or []) == sorted(task.classes_in(answers))

    outputs = torch.randn(5, len(answers), target.likelihood.outputs, generator=torch.Generator().manual_seed(0))
    outputs = outputs.double().exp()
    score = task.score(target.predictions(target.summarise(outputs)), answers)
    forecast = target.forecast(target.likelihood.pooled(outputs)[0], target.epistemic(outputs))
    scores = forecast.scores(forecast.truth(answers))
    assert forecast.task == name
    assert score.metrics[task.metric] == pytest.approx(scores[task.metric])
    assert set(task.compared_metrics) <= score.metrics.keys()
    assert set(task.evaluated_metrics) <= scores.keys()
    assert forecast.take(np.array([2, 0])).predictions.tolist() == forecast.predictions[[2, 0]].tolist()

    low, high = task.bounds(score, 0.025)
    assert low <= score.metrics[task.metric] <= high
    perfect = [{"prediction": answer, "interval": [answer, answer]} for answer in answers]
    assert sign_of(task.metric) * (task.score(perfect, answers).metrics[task.metric] - score.metrics[task.metric]) > 0


@pytest.mark.parametrize("name", ["base", "rank", "classify.TASK"])
def test_an_unknown_task_is_refused_with_the_known_ones(name):
    with pytest.raises(InputError, match="classify or regress"):
        task_named(name)
