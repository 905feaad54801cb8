"""Makes a surrogate or a strategy of what a user passes, and refuses what cannot work before anything is paid for."""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from acquire.errors import InputError
from acquire.spaces.space import Space
from acquire.strategies.base import BanditStrategy, SearchStrategy, Strategy
from acquire.surrogates.base import Adapter, ServesKinds, Surrogate

# By protocol: its one method, and the arguments that it is called with.
_CALLS: dict[type, tuple[str, tuple[str, ...]]] = {
    Surrogate: ("fit", ("x", "y", "likelihood", "seed")),
    Strategy: ("select", ("request",)),
    SearchStrategy: ("propose", ("search",)),
    BanditStrategy: ("chances", ("rewards",)),
}
# A strategy for pools can tune too, on a sample of the space.
_STRATEGIES = {"labelling": (Strategy,), "tuning": (SearchStrategy, Strategy), "bandit": (BanditStrategy,)}


@runtime_checkable
class Estimator(Protocol):
    """A model with scikit-learn's interface, as XGBoost's and LightGBM's have too."""

    def get_params(self) -> dict[str, Any]: ...
    def fit(self, x: Any, y: Any, /) -> Any: ...
    def predict(self, x: Any, /) -> Any: ...


# A callable is a class, or a function that makes the method.
SurrogateChoice = str | Surrogate | Estimator | Callable[..., object]
StrategyChoice = str | Strategy | SearchStrategy | BanditStrategy | Callable[..., object]


def instance_of(found: object, label: str) -> Any:
    """Call a class or a function that needs no arguments. `label` names the choice in messages."""
    is_method = isinstance(found, (Estimator, *_CALLS))
    if not (isinstance(found, type) and is_method) and not (inspect.isfunction(found) and _needs_nothing(found)):
        return found
    try:
        return found()
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} cannot be made without arguments ({error}). Pass or name an instance.") from None


def adapted(found: object, role: str, kind: str, label: str) -> Any:
    """Return `found` if it has the protocol of its role in this kind of campaign, or else an adapter that has."""
    if role == "surrogate" and isinstance(found, Estimator) and not _is_our_surrogate(found):
        from acquire.surrogates.estimator import EstimatorSurrogate

        return EstimatorSurrogate(found)
    protocols: tuple[type, ...] = (Surrogate,) if role == "surrogate" else _STRATEGIES[kind]
    if protocol := next((protocol for protocol in protocols if isinstance(found, protocol)), None):
        name, arguments = _CALLS[protocol]
        if not _takes(getattr(found, name), len(arguments)):
            raise InputError(f"{label} has a {name}() that cannot be called as {name}({', '.join(arguments)}).")
        if isinstance(found, ServesKinds) and kind not in found.kinds:
            raise InputError(f"{label} does not go with {kind}. Choose another.")
        return found
    if callable(found) and (wrapped := _from_botorch(found, role, kind, label)):
        return wrapped
    raise InputError(f"{label} has no method {_CALLS[protocols[-1]][0]}(), so it is no {role}. Name one that has.")


def check_tuning(space: Space, surrogate: Any, strategy: Any, names: str) -> None:
    """Refuse methods that do not suit this space. Those of other libraries get a trial run."""
    if not isinstance(strategy, SearchStrategy) and space.has_front:
        raise InputError("A strategy of your own can tune one objective only. Choose another with --strategy.")
    if isinstance(strategy, Adapter) or isinstance(surrogate, Adapter):
        from acquire.strategies.optim.trial_run import trial_run

        trial_run(space, surrogate, strategy, names)


def _from_botorch(found: Callable[..., Any], role: str, kind: str, label: str) -> object | None:
    """Wrap a class or a function that makes a BoTorch model or acquisition function. None if it is neither."""
    from botorch.acquisition.acquisition import AcquisitionFunction
    from botorch.models.model import Model

    from acquire.strategies.space.botorch import BoTorchAcquisition
    from acquire.surrogates.botorch import BoTorchSurrogate

    base = Model if role == "surrogate" else AcquisitionFunction
    if isinstance(found, base):
        raise InputError(f"{label} is already built, and each round needs a new one. Pass its class, or a function.")
    if isinstance(found, type) and not issubclass(found, base):
        return None
    if kind != "tuning":
        if isinstance(found, type):
            raise InputError(f"{label} is from BoTorch, which goes only with tuning. Choose another.")
        return None
    if role == "surrogate":
        return BoTorchSurrogate(found) if isinstance(found, type) or _takes(found, 2) else None
    return BoTorchAcquisition(factory=found) if "model" in _signature(found).parameters else None


def _is_our_surrogate(found: Estimator) -> bool:
    return "likelihood" in _signature(found.fit).parameters


def _needs_nothing(function: Callable[..., Any]) -> bool:
    """Whether it can be called with no arguments, and is no factory that is meant to get some."""
    parameters = _signature(function).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        _signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # A compiled function may not tell, and then anything goes.
        return inspect.signature(lambda *arguments: None)
