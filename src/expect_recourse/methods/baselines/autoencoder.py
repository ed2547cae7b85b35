"""The conditional variational autoencoder in which C-CHVAE and REVISE search."""

from typing import ClassVar, Self

import torch
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from expect_recourse.core.arrays import module_beside
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed, stream
from expect_recourse.methods.base import Method

_BATCH, _LEARNING_RATE = 128, 0.003


class Autoencoder(nn.Module):
    """Of the columns that may change, given those that may not. Numbers are Gaussian, in units of
    cost, and each category has a softmax."""

    def __init__(self, data: Problem, hidden: int, latent: int) -> None:
        super().__init__()
        columns, given = data.origin.shape[1], data.frozen_part.shape[1]
        self.categories, is_level = data.actions.categories, data.actions.layout.in_category > 0
        self.centre = nn.Buffer(data.origin.mean(0).masked_fill(is_level, 0))
        self.scale = nn.Buffer(data.cost.weights.masked_fill(is_level, 1))
        self.encoder = _network(columns + given, hidden, 2 * latent)
        self.decoder = _network(latent + given, hidden, columns)

    def encode(self, people: Problem) -> tuple[Tensor, Tensor]:
        """The mean and the log of the deviation of each code, [n, latent]."""
        values = (people.origin - self.centre) * self.scale
        mean, log_deviation = self.encoder(torch.cat([values, people.frozen_part], 1)).chunk(2, 1)
        return mean, log_deviation

    def decode(self, people: Problem, codes: Tensor) -> Tensor:
        """Codes [n, S, latent] -> points [n, S, d], with each level's probability."""
        given = people.frozen_part[:, None].expand(-1, codes.shape[1], -1)
        outputs = self.decoder(torch.cat([codes, given], 2))
        points = outputs / self.scale + self.centre
        for run in self.categories:
            points[..., run] = outputs[..., run].softmax(2)
        return points

    def loss(self, people: Problem, noise: Tensor, deviation: float) -> Tensor:
        """The negative evidence lower bound."""
        (mean, log_deviation), is_level = self.encode(people), people.actions.layout.in_category
        points = self.decode(people, (mean + log_deviation.exp() * noise)[:, None])[:, 0]
        numbers = ((points - people.origin) * self.scale / deviation) ** 2 / 2 * (1 - is_level)
        levels = -people.origin * is_level * points.clamp(min=1e-9).log()
        divergence = (mean**2 + (2 * log_deviation).exp() - 1) / 2 - log_deviation
        return ((numbers + levels).sum(1) + divergence.sum(1)).mean()


class LatentMethod(Method):
    """A method that looks only among the points that an autoencoder of the data can produce."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    needs_fitting: ClassVar[bool] = True

    hidden: PositiveInt = 64
    latent: PositiveInt = 6
    deviation: PositiveFloat = 0.25
    """Of a number about its decoded value, in units of cost."""
    training_steps: PositiveInt = 2000
    autoencoder: Autoencoder | None = Field(default=None, exclude=True, repr=False)

    @torch.enable_grad()
    def fitted(self, data: Problem) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive_seed(data.seed, "autoencoder"))
            autoencoder = Autoencoder(data, self.hidden, self.latent).to(data.origin)
        optimiser = torch.optim.Adam(autoencoder.parameters(), _LEARNING_RATE)
        random = stream(data.seed, "autoencoder")
        for _ in range(self.training_steps):
            rows = torch.randint(len(data), (_BATCH,), generator=random).to(data.origin.device)
            noise = torch.randn(_BATCH, self.latent, generator=random).to(data.origin)
            optimiser.zero_grad()
            autoencoder.loss(data.take(rows), noise, self.deviation).backward()
            optimiser.step()
        return self.model_copy(update={"autoencoder": autoencoder.requires_grad_(False)})

    def codes(self, people: Problem) -> Tensor:
        """[n, latent]: the mean of each person's code."""
        return self._trained(people).encode(people)[0]

    def changes(self, people: Problem, codes: Tensor) -> Tensor:
        """[n, S, d]: from each person to the points that these codes stand for, allowed or not."""
        return self._trained(people).decode(people, codes) - people.origin[:, None]

    def _trained(self, people: Problem) -> Autoencoder:
        if self.autoencoder is None:
            raise self.not_fitted()
        return module_beside(self.autoencoder, people.origin)


def _network(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, outputs))
