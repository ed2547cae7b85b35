"""Seeded sparse signals, their noisy measurements, and training on them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from expect_recourse.l2o.training import fit, nmse_db
from expect_recourse.paper.l2o.settings import Signals, SignalTraining


class SignalSource:
    """One matrix A and a stream of fresh pairs (d, x), so no test row is trained on."""

    def __init__(
        self, signals: Signals, seed: int, snr_db: float = math.inf, correlation: float = 0.0
    ) -> None:
        self.density = signals.density
        self.generator = torch.Generator().manual_seed(seed)
        matrix = self.normal(signals.measurements, signals.size)
        self.matrix = matrix / matrix.norm(dim=0)
        self.measurement_sd = math.sqrt(signals.density * signals.size / signals.measurements)
        position = torch.arange(signals.measurements)
        correlations = correlation ** (position[:, None] - position).abs().float()
        noise_sd = self.measurement_sd * 10 ** (-snr_db / 20)
        self._noise_factor = noise_sd * torch.linalg.cholesky(correlations)

    def draw(self, rows: int) -> tuple[Tensor, Tensor]:
        m, n = self.matrix.shape
        x = self.normal(rows, n) * (self.uniform(rows, n) < self.density)
        return x @ self.matrix.T + self.normal(rows, m) @ self._noise_factor.T, x

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator)

    def train(
        self, model: nn.Module, estimate: Callable[[Tensor], Tensor], training: SignalTraining
    ) -> None:
        """Lower the error of `estimate(d)`, or the mean error of a stack of estimates."""

        def batch_loss() -> Tensor:
            d, x = self.draw(training.batch)
            return nmse_db(estimate(d), x).mean()

        fit(model, batch_loss, training.steps, training.learning_rate)
