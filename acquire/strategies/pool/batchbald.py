"""BatchBALD (Kirsch et al. 2019): the batch whose answers together tell most about the model.

With n draws, a batch's mutual information is at most log n, and a few rows reach that. Further rows then all score
about zero, so the rest of a large batch is chosen by coverage of the BALD scores.
"""

from dataclasses import replace

import numpy as np
import torch
from pydantic import Field

from acquire.settings import Settings
from acquire.strategies.base import Batch, Request, require_draws
from acquire.strategies.information import ClassInformation, ValueInformation
from acquire.strategies.pool.bald import Bald
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import of_rows
from acquire.surrogates import Categorical


class BatchBald(Settings):
    """Rows whose answers together tell most about the model (Kirsch et al. 2019)."""

    candidates: int = Field(3000, ge=1, le=100_000)
    """Rows of the highest single scores, among which the batch is built."""
    combinations: int = Field(1024, ge=2, le=1_000_000)
    """With more combinations of the batch's answers than this, they are sampled."""
    saturation: float = Field(0.1, ge=0, lt=1)
    """Once the batch leaves under this share of the draws' entropy, coverage of bald chooses the rest."""

    def check(self, task: str, draws: int) -> None:
        require_draws("batchbald", draws)

    def select(self, request: Request) -> Batch:
        # A pool that is all candidates is drawn for only once.
        scores = np.zeros(len(request.open_rows))
        if is_scored := len(scores) > self.candidates:
            scores = Bald().scores(request)
        kept = batch_rules.leaders(request, scores, max(self.candidates, request.size))
        joint, singles = self._joint(request, request.open_rows[kept])
        picked: list[int] = []
        gains: list[float] = []
        while len(picked) < request.size and joint.share_unknown >= self.saturation:
            gain = joint.gains().clone()
            gain[picked] = -torch.inf
            picked.append(int(gain.argmax()))
            gains.append(float(gain[picked[-1]]))
            joint.pick(picked[-1])
        rows = request.open_rows[kept[picked]]
        if len(rows) == request.size:
            return Batch(rows.tolist(), gains)
        if not is_scored:
            scores[kept] = singles
        left = np.delete(np.arange(len(scores)), kept[picked])
        taken = np.append(request.taken_rows, rows)
        rest = replace(request, open_rows=request.open_rows[left], taken_rows=taken, size=request.size - len(rows))
        filling = Bald().batch_by(rest, scores[left])
        return Batch([*rows.tolist(), *filling.rows], [*gains, *(filling.scores or [])])

    def _joint(self, request: Request, rows: np.ndarray) -> tuple[ClassInformation | ValueInformation, np.ndarray]:
        """Return the joint information given the pending rows, and each row's score without them."""
        draws, likelihood = request.model
        is_class = isinstance(likelihood, Categorical)

        def by_row(x: torch.Tensor) -> torch.Tensor:
            outputs = draws(x).transpose(0, 1)
            return outputs.softmax(-1) if is_class else outputs

        outputs = of_rows(request, by_row, rows).to(request.device)
        joint: ClassInformation | ValueInformation
        if is_class:
            joint = ClassInformation(outputs, self.combinations, torch.Generator().manual_seed(request.seed))
        else:
            joint = ValueInformation(outputs[..., 0], outputs[..., 1].mean(1))
        singles = joint.gains().cpu().double().numpy()
        for pending in of_rows(request, by_row, request.pending_rows).to(request.device):
            if joint.share_unknown >= self.saturation:
                joint.condition(pending)
        return joint, singles
