"""BoTorch's models and acquisition functions in tuning."""

from functools import partial

import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, UpperConfidenceBound, qKnowledgeGradient
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.acquisition.multi_objective.parego import qLogNParEGO
from botorch.models import SingleTaskGP, SingleTaskVariationalGP
from gpytorch.kernels import PeriodicKernel
from sklearn.linear_model import LinearRegression

import acquire
from acquire.surrogates import Gaussian
from acquire.surrogates.botorch import BoTorchSurrogate

LINE = {"parameters": {"x": {"type": "float", "low": 0, "high": 10}}, "minimize": ["f"]}
TWO = LINE | {"minimize": ["f", "g"]}


def started(space=LINE, **methods):
    campaign = acquire.tune(space, db=":memory:", **methods)
    points = {trial.id: trial.parameters["x"] for trial in campaign.ask(7)}
    results = {id: {"f": (x - 3) ** 2, "g": (x - 6) ** 2} for id, x in points.items()}
    campaign.tell({id: {name: found[name] for name in space["minimize"]} for id, found in results.items()})
    return campaign


def periodic(x, y):
    return SingleTaskGP(x, y, covar_module=PeriodicKernel()).eval()


@pytest.mark.parametrize("factory", [SingleTaskGP, periodic])
def test_draws_have_the_moments_of_the_model(factory):
    x, new = torch.linspace(-1.5, 0.5, 6)[:, None], torch.tensor([[-1.0], [0.7], [1.4]])
    y = (2 * x[:, 0]).sin()
    posterior = BoTorchSurrogate(factory).fit(x, (y - y.mean()) / y.std(), Gaussian(), 0)
    with torch.no_grad():
        means, exact = posterior.draw(500, 0)(new)[..., 0], posterior.model.posterior((new.double() + 1.5) / 3)
    deviation = exact.variance[:, 0].sqrt()
    assert ((means.mean(0) - exact.mean[:, 0]).abs() < 0.2 * deviation).all()
    assert means.std(0).tolist() == pytest.approx(deviation.tolist(), rel=0.2)


def test_the_proposal_maximises_the_acquisition_function():
    made = []

    def recorded(model, best_f):
        made.append(LogExpectedImprovement(model, best_f))
        return made[-1]

    (trial,) = started(strategy=recorded).ask(1)
    grid = torch.linspace(0, 1, 2001, dtype=torch.float64)
    assert trial.parameters["x"] == pytest.approx(10 * grid[made[-1](grid[:, None, None]).argmax()].item(), abs=0.02)
    assert trial.parameters["x"] == pytest.approx(3, abs=1)


@pytest.mark.usefixtures("short_climbs")
def test_pending_points_reach_the_acquisition_function():
    seen = []

    def recorded(model, X_baseline, X_pending):
        seen.append(X_pending)
        return qLogNoisyExpectedImprovement(model, X_baseline, X_pending=X_pending)

    first, second = (trial.parameters["x"] for trial in started(surrogate=SingleTaskGP, strategy=recorded).ask(2))
    assert seen[-2] is None
    assert seen[-1].flatten().tolist() == pytest.approx([first / 10], abs=1e-4)
    assert abs(first - second) > 0.05


@pytest.mark.usefixtures("short_climbs")
def test_methods_by_name_take_settings_and_repeat_whatever_the_global_seed():
    def proposed(global_seed, beta):
        torch.manual_seed(global_seed)
        campaign = started(strategy="botorch.acquisition:qUpperConfidenceBound", set={"beta": beta})
        return campaign.ask(1)[0].parameters

    assert proposed(1, "0.1") == proposed(2, "0.1") != proposed(1, "100")


def test_a_model_alone_serves_the_built_in_strategy():
    assert started(surrogate="botorch.models:SingleTaskGP").ask(1)[0].parameters["x"] == pytest.approx(3, abs=1)


def test_an_acquisition_function_takes_the_draws_of_another_surrogate():
    campaign = started(surrogate=LinearRegression(), strategy=UpperConfidenceBound, set={"beta": 0})
    assert campaign.ask(1)[0].parameters["x"] < 0.01  # The line falls towards the lower end.


@pytest.mark.parametrize("acquisition", [ExpectedHypervolumeImprovement, qLogNParEGO])
@pytest.mark.usefixtures("short_climbs")
def test_two_objectives_get_a_point_between_their_optima(acquisition):
    (trial,) = started(TWO, strategy=acquisition).ask(1)
    assert 2 < trial.parameters["x"] < 7


@pytest.mark.parametrize(
    ("space", "methods", "message"),
    [
        (TWO, {"strategy": LogExpectedImprovement}, "failed a trial run"),
        (LINE, {"strategy": qKnowledgeGradient}, "one-shot"),
        (LINE, {"strategy": partial(LogExpectedImprovement, best_f=0.0)}, "sets best_f itself"),
        (LINE, {"surrogate": SingleTaskVariationalGP}, "cannot fit it"),
        (LINE, {"surrogate": lambda x, y: None}, "must return a BoTorch model"),
    ],
)
def test_what_cannot_work_is_refused_at_once(space, methods, message):
    with pytest.raises(acquire.InputError, match=message):
        acquire.tune(space, db=":memory:", **methods)


def test_a_botorch_model_is_refused_outside_tuning():
    with pytest.raises(acquire.InputError, match="only with tuning"):
        acquire.bandit("a,b", surrogate=SingleTaskGP, db=":memory:")
