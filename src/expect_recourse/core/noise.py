"""How imprecisely a plan is followed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple, Self

import torch
from torch import Tensor

from expect_recourse.core.arrays import take_rows
from expect_recourse.core.model import Model, Rows
from expect_recourse.core.refits import Refits


class Growth(NamedTuple):
    """Noise that grows with the change asked. A draw is multiplied by
    sqrt(floor ** 2 + (slope * (target - origin)) ** 2). Each part is [n, d].
    """

    origin: Tensor
    floor: Tensor
    slope: Tensor


@dataclass(frozen=True)
class Noise:
    """Gaussian noise `z @ factor`, with z standard normal and `factor` [k, d].

    An attempt is the plan plus noise, which may then be rounded and clipped.

    For other noise, override `draw`, or `attempts` and `pull_back`. Closed forms and short cuts are
    then off, and `factor` only tells the search roughly how large the noise is.
    """

    factor: Tensor
    limits: tuple[Tensor, Tensor] | None = None
    """The lowest and highest attempts, each [n, d]."""
    grain: Tensor | None = None
    """[n, d]: attempts are multiples of it, where it is not zero."""
    growth: Growth | None = None
    refits: Refits = field(default_factory=Refits)
    """If there are any, they judge the attempts. The problem's model judges only the plan."""

    @classmethod
    def isotropic(cls, variance: float, columns: int, dtype: torch.dtype = torch.float32) -> Self:
        """The paper's noise, N(0, variance * I)."""
        if not variance >= 0:
            raise ValueError(f"The noise's variance must be zero or more, not {variance}.")
        return cls.independent(torch.full((columns,), variance**0.5, dtype=dtype))

    @classmethod
    def independent(cls, deviations: Tensor) -> Self:
        """From each column's standard deviation, [d]."""
        if not (deviations.isfinite() & (deviations >= 0)).all():
            raise ValueError("The noise's standard deviations must be finite and zero or more.")
        return cls(torch.diag(deviations)[deviations > 0])

    @classmethod
    def from_covariance(cls, covariance: Tensor) -> Self:
        """From a positive semi-definite matrix, [d, d]."""
        if covariance.dim() != 2 or covariance.shape[0] != covariance.shape[1]:
            raise ValueError(f"The covariance must be square, not {tuple(covariance.shape)}.")
        if not covariance.isfinite().all():
            raise ValueError("The covariance has an entry that is not a finite number.")
        # Judged as a correlation matrix, so that columns in very different units count alike.
        deviations = covariance.double().diagonal().abs().sqrt()
        scale = torch.where(deviations > 0, deviations, 1)
        correlation = covariance.double() / scale / scale[:, None]
        tolerance = 1e-6 * len(covariance)
        if not torch.allclose(correlation, correlation.T, atol=tolerance):
            raise ValueError("The covariance must be symmetric.")
        variances, directions = torch.linalg.eigh(correlation)
        if variances.min() < -tolerance or covariance[deviations == 0].any():
            raise ValueError(
                "The covariance is not positive semi-definite: no noise has these variances and "
                "covariances. Look for a negative variance or a correlation beyond -1 or 1."
            )
        factor = (directions * variances.clamp(min=0).sqrt()).T * deviations
        return cls(factor[variances > 1e-12].to(covariance.dtype))

    @property
    def is_gaussian(self) -> bool:
        return type(self).draw is Noise.draw

    @property
    def is_additive(self) -> bool:
        """An attempt is the target plus a draw."""
        return self.is_precise or (self.is_ours and self._is_a_plain_sum)

    @property
    def is_precise(self) -> bool:
        """An attempt is the target."""
        return not len(self.factor) and self.is_gaussian and self.is_ours

    @property
    def is_silent(self) -> bool:
        """An approved plan cannot fail."""
        return self.is_precise and not self.refits

    @property
    def silenced(self) -> "Noise":
        """No imprecision and no refits, on the same columns."""
        return Noise(self.factor[:0])

    @property
    def without_refits(self) -> Self:
        return replace(self, refits=Refits()) if self.refits else self

    @property
    def is_independent(self) -> bool:
        """Each column has Gaussian noise of its own, before any rounding and clipping."""
        return self.is_gaussian and self.is_ours and bool((self.factor.count_nonzero(1) <= 1).all())

    @property
    def spares_untouched_columns(self) -> bool:
        """Only what a plan changes has any noise."""
        return (
            self.is_gaussian
            and self.is_ours
            and self.growth is not None
            and not self.growth.floor[:, self._noisy_columns].any()
        )

    @property
    def is_ours(self) -> bool:
        """No subclass forms the attempts."""
        return type(self).attempts is Noise.attempts

    @property
    def _is_a_plain_sum(self) -> bool:
        return self.limits is None and self.grain is None and self.growth is None

    @property
    def covariance(self) -> Tensor:
        return self.factor.T @ self.factor

    def spread(self, gradient: Tensor, targets: Tensor | None = None) -> Tensor:
        """sqrt(g' Sigma g), the deviation of a linear function of the noise: [..., d] -> [...].

        Noise that grows needs the `targets` [n, d]; without them it is taken at its typical size.
        """
        gradient = gradient if targets is None else self.per_draw(gradient, targets)
        return torch.linalg.vector_norm(gradient @ self.factor.T, dim=-1)

    def per_draw(self, gradient: Tensor, targets: Tensor) -> Tensor:
        """Gradients [n, d] at the targets as ones for a draw, but for rounding and clipping."""
        return gradient if self.growth is None else gradient * self._widths(targets)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Independent draws, [S, d]. Only independent draws may certify or evaluate a plan."""
        return self._standard(count, generator) @ self.factor

    def draw_across(self, count: int, generator: torch.Generator, gradient: Tensor) -> Tensor:
        """Independent draws, one from each of S equally likely slabs across a gradient [d].

        Averages stay unbiased, and are far more precise for a model with about that gradient.
        """
        if not self.is_gaussian or self.refits:
            return self.draw(count, generator)
        standard = self._standard(count, generator)
        unit = torch.nn.functional.normalize((self.factor @ gradient).nan_to_num(0, 0, 0), dim=0)
        shares = torch.rand(count, generator=generator, dtype=torch.float64)
        depths = torch.special.ndtri(((torch.arange(count) + shares) / count).clamp_(min=1e-300))
        return standard.addr_(depths.to(unit) - standard @ unit, unit) @ self.factor

    def _standard(self, count: int, generator: torch.Generator) -> Tensor:
        shape = count, len(self.factor)
        return torch.randn(shape, generator=generator, dtype=torch.float32).to(self.factor)

    def draw_evenly(self, count: int, seed: int) -> Tensor:
        """Sobol points, [S, d]. They cover the noise more evenly, which suits a search."""
        count = self.refits.in_rounds(count)
        if not self.is_gaussian:
            return self.draw(count, torch.Generator().manual_seed(seed))
        points = _standard_sobol(count, len(self.factor), seed).to(self.factor) @ self.factor
        if not self.refits:
            return points
        # A run of Sobol points is even, and every M-th point is not.
        return points.unflatten(0, (len(self.refits), -1)).transpose(0, 1).flatten(0, 1)

    def attempts(self, targets: Tensor, draws: Tensor) -> Tensor:
        """Where people aiming at targets [n, d] end up, under draws [S, d] or [n, S, d]."""
        attempts = self._unclipped(targets, draws)
        if self.grain is not None:
            # Adding a number this large, and taking it off again, rounds to the grain.
            large = self.grain[:, None] * (1.5 / torch.finfo(attempts.dtype).eps)
            attempts = attempts.add_(large).sub_(large)
        if self.limits is None:
            return attempts
        # Only with one bound at a time does torch vectorise it.
        return attempts.clamp_(min=self.limits[0][:, None]).clamp_(max=self.limits[1][:, None])

    def _unclipped(self, targets: Tensor, draws: Tensor) -> Tensor:
        if self.growth is None:
            return targets[:, None] + draws
        return torch.addcmul(targets[:, None], draws, self._widths(targets)[:, None])

    def _widths(self, targets: Tensor) -> Tensor:
        assert self.growth is not None
        return torch.hypot(self.growth.floor, self.growth.slope * (targets - self.growth.origin))

    def pull_back(self, targets: Tensor, draws: Tensor, gradient: Tensor) -> Tensor:
        """Turn gradients [n, S, d] with respect to the attempts into ones for the targets.

        Rounding is passed over, since targets move by whole grains.
        """
        if self.limits is not None:
            attempts, (low, high) = self._unclipped(targets, draws), self.limits
            gradient = gradient * attempts.clamp(low[:, None], high[:, None]).eq_(attempts)
        if self.growth is not None:
            origin, _, slope = self.growth
            widening = (slope**2 * (targets - origin) / self._widths(targets)).nan_to_num_(0)
            gradient = gradient * (1 + draws * widening[:, None])
        return gradient

    def logits(self, model: Model, targets: Tensor, draws: Tensor) -> Tensor:
        """The logits [n, S] of the attempts under draws [S, d], forming as little as it can."""
        if self.refits.can_stack(len(targets) * len(draws)):
            return self.refits.stacked_logits(self.attempts(targets, draws))
        judge = partial(self.refits.in_turn, model, len(draws))
        if not self.is_ours:
            attempts = self.attempts(targets, draws)
            return judge(lambda model, some: model.logit(attempts[:, some]))
        if self._is_a_plain_sum:
            return judge(lambda model, some: model.shifted_logits(targets, draws[some]))
        noisy = self._noisy_columns
        narrow = self.of_columns(noisy)
        # Each column's draws lie side by side in memory, and so then do its attempts.
        values = narrow.attempts(targets.index_select(1, noisy), draws.T.index_select(0, noisy).T)
        return judge(lambda model, some: model.logits_with(targets, noisy, values.mT[..., some]))

    def of_columns(self, columns: Tensor) -> Self:
        """For `attempts` at these columns alone, which are in order."""
        if len(columns) == self.factor.shape[1]:
            return self
        return self._with_each(lambda part: part.index_select(1, columns))

    def width(self, model: Model) -> int:
        """Roughly how many numbers `logits` holds at once for one attempt."""
        models = self.refits.models or (model,)
        if not self.is_ours:
            return max(*(model.width for model in models), self.factor.shape[1])
        if self._is_a_plain_sum:
            return -(-max(model.shifted_width for model in models) // len(models))
        columns = len(self._noisy_columns)
        return max(columns, -(-max(m.varied_width(columns) for m in models) // len(models)))

    @property
    def _noisy_columns(self) -> Tensor:
        return _columns_with_noise(self.factor, self.is_gaussian)

    def take(self, rows: Rows) -> Self:
        taken = (
            self if self._is_a_plain_sum else self._with_each(lambda part: take_rows(part, rows))
        )
        return replace(taken, refits=self.refits.take(rows)) if self.refits else taken

    def to(self, device: torch.device | str) -> Self:
        moved = self._with_each(lambda part: part.to(device))
        refits = self.refits.each(lambda model: model.to(device))
        return replace(moved, factor=self.factor.to(device), refits=refits)

    def _with_each(self, change: Callable[[Tensor], Tensor]) -> Self:
        """With each of the [n, d] tensors changed."""
        return replace(
            self,
            limits=self.limits and (change(self.limits[0]), change(self.limits[1])),
            grain=None if self.grain is None else change(self.grain),
            growth=self.growth and Growth(*map(change, self.growth)),
        )


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _columns_with_noise(factor: Tensor, is_gaussian: bool) -> Tensor:
    return (factor.any(0) | (not is_gaussian)).nonzero()[:, 0]


@lru_cache(maxsize=64)
def _standard_sobol(count: int, dimensions: int, seed: int) -> Tensor:
    if dimensions == 0:
        return torch.zeros(count, 0)
    engine = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=seed)
    points = torch.special.ndtri(engine.draw(count, dtype=torch.float64).clamp(1e-9, 1 - 1e-9))
    if count > 2 * dimensions:
        # An exact mean and covariance remove most of the error for a nearly linear model.
        points = points - points.mean(0)
        variances, directions = torch.linalg.eigh(points.T @ points / count)
        points = points @ (directions * variances.rsqrt()) @ directions.T
    return points
