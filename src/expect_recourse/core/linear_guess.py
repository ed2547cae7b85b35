"""A guess at which draws a model refuses, from its tangent alone.

The guess is right about most draws if the model is nearly linear within the noise. However poor it
is, the share of draws that it refuses is known exactly, so a sample need only tell the difference.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from scipy.special import ndtri
from torch import Tensor

from expect_recourse.core.model import Rows
from expect_recourse.core.noise import Noise

# Of the size of its terms. A smaller spread may be mostly rounding error.
_LEAST_SPREAD = 1e-2


@dataclass(frozen=True)
class LinearGuess:
    slope: Tensor
    """[n, d], scaled so that its product with a draw is standard normal."""

    @classmethod
    def of(cls, noise: Noise, gradient: Tensor) -> Self:
        """From the gradients [n, d] of the logit with respect to a draw of Gaussian noise."""
        spread, size = noise.spread(gradient), gradient.abs() @ noise.factor.norm(dim=0)
        is_sound = (spread > _LEAST_SPREAD * size) & (spread > 1e-15) & spread.isfinite()
        if not is_sound.all():  # any direction will do
            other = noise.factor[noise.factor.norm(dim=1).argmax()]
            gradient = torch.where(is_sound[:, None], gradient, other)
            spread = noise.spread(gradient)
        return cls(gradient / spread[:, None])

    def refuses(self, draws: Tensor, rate: float | Tensor) -> Tensor:
        """[n, S]: 1 for the draws [S, d] in each row's worst share `rate`, a number or [n]."""
        return (self.slope @ draws.T).lt_(_edge(rate, draws))

    def beyond_the_edge(self, draws: Tensor, rate: float | Tensor) -> Tensor:
        """[n, S]: how far each draw is from those that it `refuses`, in deviations."""
        return (self.slope @ draws.T).sub_(_edge(rate, draws))

    def take(self, rows: Rows) -> Self:
        return replace(self, slope=self.slope[rows])


def _edge(rate: float | Tensor, like: Tensor) -> float | Tensor:
    if isinstance(rate, Tensor):
        return torch.special.ndtri(rate).to(like)[:, None]
    return float(ndtri(rate))
