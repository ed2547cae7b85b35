"""C-CHVAE: Pawelczyk, Broelemann and Kasneci (2020)."""

import torch
from pydantic import PositiveFloat, PositiveInt

from expect_recourse.core.problem import Plans, Problem
from expect_recourse.core.seeds import stream
from expect_recourse.methods.baselines.autoencoder import LatentMethod
from expect_recourse.methods.baselines.gs import first_approved_shell


class Cchvae(LatentMethod):
    """Sample ever larger shells around each person's code, and keep the cheapest approved point."""

    points_per_shell: PositiveInt = 300
    shell_thickness: PositiveFloat = 0.1
    max_shells: PositiveInt = 60

    @torch.no_grad()
    def solve(self, problem: Problem) -> Plans:
        codes, random = self.codes(problem), stream(problem.seed, "cchvae")
        shape = self.max_shells, self.points_per_shell
        directions = torch.randn(*shape, self.latent, generator=random)
        depths = torch.rand(*shape, 1, generator=random) + torch.arange(shape[0])[:, None, None]
        shells = directions / directions.norm(dim=2, keepdim=True) * depths * self.shell_thickness

        def candidates(shell: int, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            part = problem.take(rows)
            changes = self.changes(part, codes[rows, None] + shells[shell].to(codes))
            changes = part.actions.project(changes, part.cost.weights)
            return changes, part.cost(changes)

        return first_approved_shell(problem, candidates, *shape)
