"""Whom a model approves: the one place that turns its outputs into a decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from expect_recourse.user.readers.links import SUREST, logits_of
from expect_recourse.user.readers.predictor import Scale

# A value exactly on a cut-off must land on its own side, whatever the rounding in a translation.
TIE = 1e-9


@dataclass(frozen=True)
class Approval:
    """A person is approved when one value lies between two ends, or when the wanted class wins.

    The value is the probability or logit of the class at `position`, or the model's number.
    """

    words: str
    scale: Scale
    """Of the output that decides."""
    position: int
    ends: tuple[np.ndarray | None, np.ndarray | None]
    """Each is [1], or one for each person. With neither, the class has to win."""
    is_inclusive: bool = False
    wanted: Any = None
    """The label that the model's own `predict` must give, where that has the last word."""
    classes_compete: bool = True
    unit: float = 1.0
    """Of a number: how much of it counts as one logit."""

    def value(self, outputs: np.ndarray) -> np.ndarray:
        """[n, columns] as the model returned them -> [n]"""
        if self.scale == "number":
            return outputs[:, 0]
        if self.scale == "logit":
            return self._log_odds(torch.tensor(outputs)).numpy()
        if outputs.shape[1] > 1:
            return outputs[:, self.position]
        return outputs[:, 0] if self.position else 1 - outputs[:, 0]

    def score(self, outputs: np.ndarray) -> np.ndarray:
        """What the user is shown: the number, or the class's probability."""
        return expit(self.value(outputs)) if self.scale == "logit" else self.value(outputs)

    def holds(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The decision, in the model's own numbers. `rows` say whose ends apply."""
        if all(end is None for end in self.ends):
            return outputs.argmax(1) == self.position
        value, holds = self.value(outputs), np.ones(len(rows), bool)
        beyond = np.greater_equal if self.is_inclusive else np.greater
        for side, end in zip((1, -1), self.ends, strict=True):
            if end is not None:
                holds &= beyond(side * value, side * _of(end, rows))
        return holds

    def logits(self, outputs: Tensor) -> Tensor:
        """Outputs [..., columns] in the form that a `Link` gives."""
        if self.scale != "probability":
            return outputs
        return logits_of(outputs) if self.classes_compete else outputs.logit(SUREST)

    def score_of_logits(self, logits: Tensor) -> Tensor:
        return logits[..., 0] if self.scale == "number" else self._log_odds(logits).sigmoid()

    def cuts(self, rows: np.ndarray) -> Tensor:
        """[n, 2]: the ends as `margin` takes them."""
        cuts = np.full((len(rows), 2), [-np.inf, np.inf])
        for place, (side, end) in enumerate(zip((1, -1), self.ends, strict=True)):
            if end is not None:
                cut = logit(_of(end, rows)) if self.scale == "probability" else _of(end, rows)
                tie = np.nan_to_num(TIE * (self.unit + np.abs(cut)), posinf=0)
                cuts[:, place] = cut + side * (-tie if self.is_inclusive else tie)
        return torch.from_numpy(cuts)

    def margin(self, logits: Tensor, cuts: Tensor) -> Tensor:
        """The core's logit, above zero exactly where `holds`: [..., columns], [..., 2] -> [...]."""
        low, high = self.ends
        if low is None and high is None:
            # Of classes that tie, the first wins.
            logits = logits - TIE * torch.arange(logits.shape[-1]).to(logits)
            return logits[..., self.position] - self._others(logits).amax(-1)
        value = logits[..., 0] if self.scale == "number" else self._log_odds(logits)
        margin = value - cuts[..., 0] if low is not None else cuts[..., 1] - value
        if low is not None and high is not None:
            margin = margin.minimum(cuts[..., 1] - value)
        return margin / self.unit

    def _log_odds(self, logits: Tensor) -> Tensor:
        if logits.shape[-1] == 1:
            return logits[..., 0] if self.position else -logits[..., 0]
        own = logits[..., self.position]
        return own - self._others(logits).logsumexp(-1) if self.classes_compete else own

    def _others(self, logits: Tensor) -> Tensor:
        return torch.cat([logits[..., : self.position], logits[..., self.position + 1 :]], -1)


def _of(end: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return end if len(end) == 1 else end[rows]
