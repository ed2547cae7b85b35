"""Constraints across columns, for any solver.

Take a point on a constraint's boundary. Everything on its safe side in each column keeps the
constraint, and that is a box, which every solver can search. So only the point has to be sought.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import stream
from expect_recourse.solvers.base import Solver
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.margin import finite

# Each round tries so many points, this far from the best plan as a share of its cost.
_POINTS, _RADII = 8, (1.0, 0.5, 0.2, 0.08, 0.03)
# One of them is the best of so many more, judged by the logit at the point itself.
_SCOUTS = 96
_NEWTON_STEPS = 8
_LEAST_RADIUS = 0.5


@dataclass(frozen=True)
class ConstrainedSolver(Solver):
    inner: Solver

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.inner.name

    def takes(self, problem: Problem) -> bool:
        return self.inner.takes(problem)

    def cost_bound(self, problem: Problem, rate: float | None) -> Tensor:
        return self.inner.cost_bound(problem, rate)

    def search(self, problem: Problem, rates: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        return self._mended(problem, rates, draws, *self.inner.search(problem, rates, draws))

    def repair(
        self, problem: Problem, rates: Tensor, draws: int, start: Tensor, widely: bool
    ) -> tuple[Tensor, Tensor]:
        free = self.inner.repair(problem, rates, draws, start, widely)
        return self._mended(problem, rates, draws, *free)

    def _mended(
        self, problem: Problem, rates: Tensor, draws: int, change: Tensor, solved: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A plan that happens to keep the constraints needs nothing more."""
        is_broken = _broken(problem.actions, change)
        if len(rows := (solved & is_broken.any(1)).nonzero()[:, 0]):
            best = self._along(
                problem.take(rows), rates[rows], draws, change[rows], is_broken[rows]
            )
            change, solved = (
                change.index_copy(0, rows, best.change),
                solved.index_copy(0, rows, best.solved),
            )
        return change, solved

    def _along(
        self, problem: Problem, rates: Tensor, draws: int, free: Tensor, binds: Tensor
    ) -> Best:
        """`binds` [n, constraints] are those that some plan has broken so far."""
        best, cost, n = Best.nothing(problem), problem.cost, len(problem)
        everyone = torch.arange(n, device=free.device)
        rows = everyone.repeat(_POINTS)
        part, random = problem.take(rows), stream(problem.seed, "constraints")
        centre, radius = free, cost(free).clamp(min=_LEAST_RADIUS)
        for turn, share in enumerate(_RADII):
            jitter, ease = torch.randn(2, _POINTS, len(cost.weights), generator=random).to(free)
            jitter[1::2] = -jitter[::2]
            reach = radius * torch.where(best.solved | (turn == 0), share, 1.0 + turn)
            starts = centre + jitter[:, None] * reach[:, None] / cost.weights
            if not turn:  # the person's own values, and the free plan as each column would mend it
                starts[0], starts[1:4], ease[1:4] = 0, free, 4 * ease[1:4]
            starts[-1] = _scouted(problem, centre, 2 * reach, binds, random)
            ease = (ease.exp() / cost.weights**2).repeat_interleave(n, 0)
            _, boxed = _safe_side(part.actions, starts.flatten(0, 1), binds[rows], ease)
            change, solved = self.inner.search(replace(part, actions=boxed), rates[rows], draws)
            binds = binds | (_broken(part.actions, change) & solved[:, None]).view(
                _POINTS, n, -1
            ).any(0)
            targets = part.actions.target(change)
            # Short of a plan, the highest logit shows which way to go on.
            margin = torch.where(solved, 1, part.model.logit(targets).atan() - torch.pi)
            margin = margin.masked_fill(part.actions.violates(targets), -torch.inf)
            for point in zip(*(x.split(n) for x in (change, margin, cost(change))), strict=True):
                best.offer(everyone, *point)
            centre = torch.where(best.margin.isfinite()[:, None], best.change, free)
            radius = torch.where(best.solved, best.cost, radius)
        return best


def _scouted(
    problem: Problem, centre: Tensor, reach: Tensor, binds: Tensor, random: torch.Generator
) -> Tensor:
    """Of many boundary points around each centre, the cheapest approved or else the likeliest."""
    weights, rows = problem.cost.weights, torch.arange(len(problem), device=centre.device)
    jitter = torch.randn(_SCOUTS, len(weights), generator=random) * torch.rand(
        _SCOUTS, 1, generator=random
    )
    starts = (centre[:, None] + jitter.to(centre) * reach[:, None, None] / weights).flatten(0, 1)
    many = rows.repeat_interleave(_SCOUTS)
    points, boxed = _safe_side(
        problem.actions.take(many), starts, binds[many], weights.expand_as(starts) ** -2
    )
    points = boxed.snap(points)
    is_allowed, points = ~_broken(boxed, points).any(1), points.view(len(rows), _SCOUTS, -1)
    logits = finite(problem.model.logit(problem.actions.target(points)))
    merit = torch.where(logits > 0, 1 / (1 + problem.cost(points)), logits)
    return points[rows, merit.masked_fill(~is_allowed.view_as(merit), -torch.inf).argmax(1)]


def _broken(actions: ActionSet, change: Tensor) -> Tensor:
    assert actions.constraints is not None
    return ~(actions.constraints(actions.target(change)) >= 0)


@torch.enable_grad()
def _slacks(actions: ActionSet, change: Tensor) -> tuple[Tensor, Tensor]:
    """[m, constraints], and their gradients [m, constraints, d]."""
    assert actions.constraints is not None
    change = change.detach().requires_grad_()
    slacks = actions.constraints(actions.target(change)) + 0 * change[:, :1]
    each = (torch.autograd.grad(one.sum(), change, retain_graph=True)[0] for one in slacks.T)
    return slacks.detach(), torch.stack(list(each), 1).nan_to_num(0, 0, 0)


def _safe_side(
    actions: ActionSet, start: Tensor, binds: Tensor, ease: Tensor
) -> tuple[Tensor, ActionSet]:
    """The boundary point nearest each `start`, and its box. `ease` says which columns give way."""
    everyone, is_number = (
        torch.arange(len(start), device=start.device),
        1 - actions.layout.in_category,
    )
    point = torch.where(is_number > 0, actions.clamp(start), actions.snap(start))
    for _ in range(_NEWTON_STEPS):
        slacks, gradients = _slacks(actions, point)
        lengths = (gradients.square() * ease[:, None]).sum(2).sqrt().clamp(min=1e-30)
        worst = (slacks / lengths).nan_to_num(-torch.inf).masked_fill(~binds, torch.inf).argmin(1)
        slack, gradient = slacks[everyone, worst].nan_to_num(0, 0, 0), gradients[everyone, worst]
        way = -slack[:, None] * gradient * ease * is_number
        way *= torch.where(way > 0, point < actions.most, point > actions.least)
        point = actions.clamp(
            point - way * (slack / (way * gradient).sum(1)).nan_to_num(0, 0, 0)[:, None]
        )
    gradients = _slacks(actions, point)[1] * binds[..., None]
    rises, falls, grid = (gradients > 0).any(1), (gradients < 0).any(1), actions.grid
    # A column that two constraints pull both ways, and a category, are held where the point is.
    in_play = actions.layout.highest((rises | falls).to(point)) > 0
    is_held = (rises & falls) | (in_play & (is_number == 0))
    least = torch.where(
        is_held, actions.snap(point), torch.where(rises, grid.ceil(point), actions.least)
    )
    most = torch.where(is_held, least, torch.where(falls, grid.floor(point), actions.most))
    return point, replace(
        actions, least=least.minimum(actions.most), most=most.maximum(actions.least)
    )
