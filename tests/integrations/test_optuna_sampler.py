"""AcquireSampler under unchanged Optuna objectives, and under Optuna's own sampler tests."""

import pickle

import optuna
import pytest
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.testing import pytest_samplers as suite

from acquire.integrations._optuna_space import StudySpace, distributions_of
from acquire.integrations.optuna import AcquireSampler


def study_of(objective, trials, sampler=None, n_jobs=1, **options):
    study = optuna.create_study(sampler=sampler or AcquireSampler(seed=0), **options)
    study.optimize(objective, n_trials=trials, n_jobs=n_jobs)
    return study


@pytest.mark.usefixtures("short_climbs")
class TestOptunaSuite(suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase):
    @pytest.fixture
    def sampler(self):
        return lambda: AcquireSampler(seed=0)


def test_it_finds_a_maximum_in_the_better_branch():
    def objective(trial):
        if trial.suggest_categorical("model", ["line", None]) == "line":
            return -1 - trial.suggest_int("degree", 1, 3)
        return -((trial.suggest_float("x", -1, 1) - 0.3) ** 2)

    assert study_of(objective, 14, direction="maximize").best_value > -1e-3


def test_conditions_are_read_from_what_trials_asked_for():
    def objective(trial):
        for layer in range(trial.suggest_int("layers", 1, 3)):
            trial.suggest_int(f"units{layer}", 4, 64, log=True)
        if trial.suggest_categorical("solver", ["adam", "sgd", "lbfgs"]) == "sgd":
            trial.suggest_float("momentum", 0, 1)
        return trial.suggest_int("seed", 0, 2**62) % 2

    trials = study_of(objective, 30, optuna.samplers.RandomSampler(0)).trials
    conditions = {name: p.when for name, p in StudySpace(distributions_of(trials), trials).parameters.items()}
    # In the order of their names: layers, momentum, solver, and the units. The seed is too large to model.
    assert conditions == {"p0": {}, "p1": {"p2": [1]}, "p2": {}, "p3": {}, "p4": {"p0": [2, 3]}, "p5": {"p0": [3]}}


@pytest.mark.parametrize("way", ["function", "trial"])
def test_constraints_hold_the_search_back(way):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        if way == "trial":
            trial.set_constraint("least", 0.4 - x)
        return x

    sampler = AcquireSampler(seed=0, constraints_func=(lambda t: [0.4 - t.params["x"]]) if way == "function" else None)
    assert 0.4 <= study_of(objective, 9, sampler).best_value < 0.42


def test_two_objectives_in_opposite_directions():
    def objective(trial):
        x, waste = trial.suggest_float("x", 0, 1), trial.suggest_float("waste", 0, 1)
        return x + waste, x - waste

    study = study_of(objective, 8, directions=["minimize", "maximize"])
    assert max(trial.params["waste"] for trial in study.trials[-2:]) < 0.1


def test_pruned_trials_teach_it_and_a_seed_repeats_it():
    def objective(trial):
        loss = (trial.suggest_float("x", 0, 1) - 0.3) ** 2
        for step in range(1, 4):
            trial.report(loss + 1 / step, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    samplers = AcquireSampler(seed=1), pickle.loads(pickle.dumps(AcquireSampler(seed=1)))
    first, again = (study_of(objective, 9, s, pruner=optuna.pruners.MedianPruner(2)) for s in samplers)
    assert [trial.params for trial in first.trials] == [trial.params for trial in again.trials]
    assert first.get_trials(states=[optuna.trial.TrialState.PRUNED]) and first.best_value < 1e-3


def test_workers_with_one_seed_take_different_points():
    space = {"a": IntDistribution(0, 3), "b": CategoricalDistribution(["u", "v"])}
    storage = optuna.storages.InMemoryStorage()
    optuna.create_study(storage=storage, study_name="s", sampler=AcquireSampler(seed=0)).ask(space)
    workers = [optuna.load_study(study_name="s", storage=storage, sampler=AcquireSampler(seed=0)) for _ in range(7)]
    for worker in workers:
        # The second parameter is not asked for yet, as in an objective that is still running.
        worker.ask().suggest_int("a", 0, 3)
    assert sorted(trial.params["a"] for trial in workers[0].trials) == [0, 0, 1, 1, 2, 2, 3, 3]
