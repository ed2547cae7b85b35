"""With many sources of noise, the margin asks a model only about draws that are in doubt."""

import pytest
import torch
from scipy.stats import ncx2, norm

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.model import Function
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.margin import SampledMargin

COLUMNS, DRAWS, ROWS, RATE = 20, 2048, 30, 0.3


def margins(logit, distance):
    """Of points at this distance from zero, under unit noise, and the points asked for each."""
    asked = []

    def counted(points):
        asked.append(points.shape[:-1].numel())
        return logit(points)

    origin = torch.randn(ROWS, COLUMNS, generator=torch.Generator().manual_seed(0)).double()
    origin *= distance / origin.norm(dim=1, keepdim=True)
    noise, cost = Noise.isotropic(1.0, COLUMNS, torch.float64), Cost(torch.ones(COLUMNS).double())
    problem = Problem(Function(counted), ActionSet.create(origin), noise, cost, RATE)
    margin = SampledMargin(noise.draw_evenly(DRAWS, 0), problem.for_each_row(RATE), trust=0)
    return origin, margin.value(problem, 0 * origin), sum(asked) / ROWS


def test_a_flat_boundary_takes_few_calls_and_gives_the_closed_form():
    origin, values, asked = margins(lambda points: torch.sinh(points[..., 0]), 2.0)
    expected = origin[:, 0] + norm.ppf(RATE)
    torch.testing.assert_close(values.asinh(), expected, atol=0.01, rtol=0)
    assert asked < DRAWS / 3


@pytest.mark.parametrize("distance", [1.0, 4.0, 30.0])
def test_a_ball_gives_the_closed_form_however_poor_its_tangent(distance):
    _, values, asked = margins(lambda points: 1 - points.square().sum(-1), distance)
    rates = ncx2.sf(1 - values.numpy(), COLUMNS, distance**2)
    assert abs(rates.mean() - RATE) < 0.006 and abs(rates - RATE).max() < 0.04
    assert (asked > 0.9 * DRAWS) == (distance < 10)
