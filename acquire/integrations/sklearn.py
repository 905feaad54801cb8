"""acquire's search as a scikit-learn estimator, to use in place of `RandomizedSearchCV`."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state, get_tags
from sklearn.utils._param_validation import Interval

from acquire.errors import InputError
from acquire.integrations._sklearn_space import SCORE, EstimatorSpace
from acquire.loops.tuning.unstored import Observation, UnstoredSearch

__all__ = ["AcquireSearchCV"]

Params = dict[str, Any]
Results = dict[str, Any]
Spaces = Mapping[str, Any] | Sequence[Mapping[str, Any]]


class AcquireSearchCV(BaseSearchCV):  # type: ignore[misc]
    """Cross-validates `n_iter` settings of an estimator, each chosen in the light of the scores so far.

    After `fit`, it has the attributes of `RandomizedSearchCV`.

    Args:
        estimator: The scikit-learn estimator to tune.
        space: Maps each parameter to a list, a SciPy distribution, or one of acquire's parameters, such as `{"type":
            "float", "low": 1e-3, "high": 10, "log": True}`. It may be a list of such dicts.
        n_iter: Settings to try.
        scoring: The metric, or several. Default: the estimator's own `score`.
        n_jobs: Fits to run at once.
        refit: Whether to fit the best setting on all rows. With several metrics, it names the one that the search
            follows, which is otherwise the first.
        cv: The number of folds, or a splitter. Default: 5.
        verbose: How much to print.
        pre_dispatch: How many fits to queue ahead.
        random_state: The seed of the search.
        error_score: The score of a fit that fails, or `raise`.
        return_train_score: Whether `cv_results_` has the training scores too.
        param_distributions: `RandomizedSearchCV`'s name for `space`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSearchCV._parameter_constraints,
        "space": [dict, list, None],
        "param_distributions": [dict, list, None],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self, estimator: Any, space: Spaces | None = None, *, n_iter: int = 10, scoring: Any = None,
        n_jobs: int | None = None, refit: Any = True, cv: Any = None, verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs", random_state: Any = None, error_score: float | str = np.nan,
        return_train_score: bool = False, param_distributions: Spaces | None = None,
    ) -> None:  # fmt: skip
        self.space, self.param_distributions = space, param_distributions
        self.n_iter, self.random_state = n_iter, random_state
        super().__init__(
            estimator=estimator, scoring=scoring, n_jobs=n_jobs, refit=refit, cv=cv, verbose=verbose,
            pre_dispatch=pre_dispatch, error_score=error_score, return_train_score=return_train_score,
        )  # fmt: skip

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _run_search(self, evaluate_candidates: Callable[..., Results]) -> None:
        given = [space for space in (self.space, self.param_distributions) if space is not None]
        if len(given) != 1:
            raise InputError("Give the parameters to search once, as `space` or as `param_distributions`.")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        translation, search = EstimatorSpace(given[0], seed), UnstoredSearch(seed)
        splits, observations = _SameSplits(self._checked_cv_orig), list[Observation]()
        unscored: dict[int, Params] = {}
        results: Results = {}
        while len(observations) < self.n_iter:
            size = min(self._batch_size(), self.n_iter - len(observations))
            if not (points := search.propose(translation.space, observations, size)):
                break
            candidates = [translation.params(point) for point in points]
            try:
                with warnings.catch_warnings():
                    # Each call would repeat it for all the earlier candidates. It is given once, below.
                    warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
                    results = evaluate_candidates(candidates, cv=splits)
                scores = results[f"mean_test_{self._metric(results)}"][-len(points) :].tolist()
            except ValueError as error:
                # scikit-learn gives up when all fits of one call fail, though here other calls may succeed.
                if not str(error).lstrip().startswith("All the "):
                    raise
                unscored |= dict(enumerate(candidates, len(observations)))
                scores, last_failure = [math.nan] * len(points), error
            for point, score in zip(points, scores, strict=True):
                if math.isfinite(score):
                    observations.append(Observation(point, "done", {SCORE: score}))
                else:
                    observations.append(Observation(point, "failed"))
        if not results:
            raise last_failure
        if unscored:
            message = f"All fits of {len(unscored)} candidates failed, and score {self.error_score}.{last_failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        results |= self._with_unscored(unscored)

    def _format_results(
        self, candidate_params: list[Params], n_splits: int, out: list[Results], more_results: Any = None
    ) -> Results:
        """Keep the fits' own records until the search ends, when `_with_unscored` adds those that failed."""
        self._fits = candidate_params, n_splits, out
        return dict(super()._format_results(candidate_params, n_splits, out, more_results))

    def _with_unscored(self, unscored: Mapping[int, Params]) -> Results:
        """Return the results with a row, in its place, for each candidate whose fits all failed."""
        candidates, n_splits, fits = list(self._fits[0]), self._fits[1], list(self._fits[2])
        del self._fits
        failed: Results = fits[0] | {"fit_time": 0.0, "score_time": 0.0}
        for key in failed.keys() & {"test_scores", "train_scores"}:
            is_several = isinstance(failed[key], dict)
            failed[key] = dict.fromkeys(failed[key], self.error_score) if is_several else self.error_score
        for place, params in unscored.items():
            candidates.insert(place, params)
            fits[place * n_splits : place * n_splits] = [failed] * n_splits
        return dict(super()._format_results(candidates, n_splits, fits))

    def _metric(self, results: Results) -> str:
        names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        return str(self.refit) if isinstance(self.refit, str) and self.refit in names else names[0]

    def _batch_size(self) -> int:
        """Return as many candidates as keep the jobs busy with their folds."""
        return int(max(effective_n_jobs(self.n_jobs) // self.n_splits_, 1))


class _SameSplits:
    """Gives every candidate the first splits of `cv`, which may shuffle anew each time that it is asked."""

    def __init__(self, cv: Any) -> None:
        self._cv = cv
        self._splits: list[Any] = []

    def split(self, *data: Any, **params: Any) -> list[Any]:
        self._splits = self._splits or list(self._cv.split(*data, **params))
        return self._splits
