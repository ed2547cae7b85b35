"""What a set of refits can say about further refits, which nothing has seen."""

from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.problem import Plans, Problem


def stricter(problem: Problem) -> Problem:
    rate = problem.noise.refits.rate_to_aim_for(problem.max_invalidation)
    return replace(problem, max_invalidation=rate)


def without_held_out(problem: Problem) -> Problem:
    return replace(problem, noise=replace(problem.noise, refits=problem.noise.refits.seen))


def measure_survival(problem: Problem, draft: Tensor, plans: Plans) -> None:
    """The `draft` [n, d] was made without the held-out refits. What they then changed in it may
    count against the plan, and never for it."""
    if held_out := problem.noise.refits.held_out:
        lower = held_out.survival(draft).minimum(held_out.survival(plans.targets))
        plans.survival.copy_(lower.masked_fill_(~plans.found, torch.nan))
