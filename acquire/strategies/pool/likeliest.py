"""Relevance sampling, as in screening for a systematic review."""

from torch import Tensor

from acquire.errors import InputError
from acquire.settings import Settings
from acquire.strategies.base import Batch, Request
from acquire.strategies.pool.model_free import CoverPool
from acquire.strategies.selection import batch_rules
from acquire.strategies.selection.chunks import of_rows


class Likeliest(Settings):
    """Rows most likely to be of the class named by --find, or else of the rarest so far. The default with --find."""

    @property
    def is_search(self) -> bool:
        return True

    def check(self, task: str, draws: int) -> None:
        if task != "classify":
            raise InputError("likeliest looks for rows of one class. For high or low values, use --strategy ei.")

    def select(self, request: Request) -> Batch:
        assert request.answers is not None
        if request.sought is None:
            wanted = int(request.answers.cpu().bincount(minlength=len(request.classes)).argmin())
        elif request.sought in request.classes:
            wanted = request.classes.index(request.sought)
        else:
            return CoverPool().select(request)

        def log_odds(outputs: Tensor) -> Tensor:
            """These keep apart the rows whose probabilities round to 0 or 1."""
            outputs = outputs.cpu() if outputs.device.type == "mps" else outputs  # Apple's GPUs have no float64.
            logs = outputs.double().log_softmax(-1).logsumexp(0)
            return logs[:, wanted] - logs[:, [n for n in range(logs.shape[1]) if n != wanted]].logsumexp(1)

        predictive = request.predictive or request.model[0]
        if request.given_suggestions:
            odds = request.given_suggestions(log_odds, request.open_rows)
        else:
            odds = of_rows(request, lambda x: log_odds(predictive(x)), request.open_rows)
        picked = batch_rules.top(request, odds.numpy())
        return Batch(request.open_rows[picked].tolist(), odds.sigmoid().numpy()[picked].tolist())
