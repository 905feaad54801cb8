"""Ridge regression on sparse words and dense features together, in NumPy.

Its kernel is `(1 - share) * words + share * dense + 1`. The constant gives an intercept, which scores leave out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from acquire.encoders.words import Words

Matrix = NDArray[np.floating[Any]]

_TOLERANCE, _MOST_STEPS = 1e-4, 200


@dataclass(frozen=True)
class Ridge:
    """The labelled rows, their `targets`, `[rows, scores]`, and each row's `noise` variance, `[rows]`."""

    words: Words
    dense: Matrix
    targets: Matrix
    noise: Matrix

    def of_rows(self, rows: NDArray[np.int64]) -> Self:
        return type(self)(self.words[rows], self.dense[rows], self.targets[rows], self.noise[rows])

    def weights(self, share: float) -> tuple[Matrix, Matrix]:
        """Return the weights of the terms, `[terms, scores]`, and of the dense features, `[features, scores]`.

        Conjugate gradients never form the kernel, so the cost grows with the rows and not with their cube.
        """
        noise = self.noise[:, None]

        def primal(dual: Matrix) -> tuple[Matrix, Matrix]:
            return self.words.T @ ((1 - share) * dual), self.dense.T @ (share * dual)

        dual, residual = np.zeros_like(self.targets), self.targets.copy()
        direction = residual / (1 + noise)
        first = size = (residual * direction).sum(0)
        for _ in range(_MOST_STEPS):
            if (size <= _TOLERANCE**2 * first).all():
                break
            of_words, of_dense = primal(direction)
            image = self.words @ of_words + self.dense @ of_dense + direction.sum(0) + noise * direction
            step = size / (direction * image).sum(0).clip(1e-30)
            dual, residual = dual + step * direction, residual - step * image
            scaled = residual / (1 + noise)
            size, before = (residual * scaled).sum(0), size
            direction = scaled + size / before.clip(1e-30) * direction
        return primal(dual)

    def left_out(self, share: float) -> tuple[Matrix, Matrix]:
        """Return each row's scores by the model of all the others, and its intercept; both `[rows, scores]`."""
        of_words, of_dense = self._kernels
        inverse = np.linalg.inv((1 - share) * of_words + share * of_dense + 1 + np.diag(self.noise))
        dual = inverse @ self.targets
        errors = dual / inverse.diagonal()[:, None]
        intercepts = dual.sum(0) - inverse.sum(1)[:, None] * errors
        return self.targets - errors - intercepts, intercepts

    @cached_property
    def _kernels(self) -> tuple[Matrix, Matrix]:
        return (self.words @ self.words.T).toarray().astype(np.float64), (self.dense @ self.dense.T).astype(np.float64)
