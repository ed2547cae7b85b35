"""Links that several libraries share."""

import torch
from torch import Tensor

from expect_recourse.user.readers.predictor import Link

SUREST = 1e-7
"""A probability nearer than this to 0 or 1 counts as this near, so that its logit is finite."""


def logits_of(probabilities: Tensor) -> Tensor:
    """[..., classes], or [..., 1] for the second of two."""
    if probabilities.shape[-1] == 1:
        return probabilities.logit(SUREST)
    return probabilities.clamp(min=SUREST**2).log()


def probabilities_of(logits: Tensor) -> Tensor:
    return logits.sigmoid() if logits.shape[-1] == 1 else logits.softmax(-1)


SHARES = Link(logits_of)
"""For scores that are probabilities already, as a forest's are."""
EXPONENTIAL = Link(torch.exp)
