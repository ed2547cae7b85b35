"""FACE, feasible and actionable counterfactual explanations: Poyiadzi et al. (2020)."""

from typing import ClassVar, NamedTuple, Self

import torch
from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.problem import Plans, Problem
from expect_recourse.core.seeds import stream
from expect_recourse.methods.base import Method


class Graph(NamedTuple):
    rows: Tensor
    """[m, d]: the people who are its nodes."""
    places: Tensor
    """[m, d + c]: the same in units of cost, with their context."""
    paths: Tensor
    """[m, m]: the length of the shortest path between each two."""


class Face(Method):
    """Walk a nearest-neighbour graph of real people to the closest one whose values are approved.

    An edge is as long as its ends are apart, times -log of the density between them.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    needs_fitting: ClassVar[bool] = True

    nodes: PositiveInt = 2000
    neighbours: PositiveInt = 10
    bandwidth: PositiveFloat = 1.0
    """Of the kernel density, in units of cost."""
    graph: Graph | None = Field(default=None, exclude=True, repr=False)

    @torch.no_grad()
    def fitted(self, data: Problem) -> Self:
        chosen = torch.randperm(len(data), generator=stream(data.seed, "face"))[: self.nodes]
        data = data.take(chosen.to(data.origin.device))
        places = _places(data).cpu()
        ends, lengths = self._edges(places, places)
        starts = torch.arange(len(places)).repeat_interleave(ends.shape[1])
        edges = lengths.flatten().numpy(), (starts.numpy(), ends.flatten().numpy())
        # Unlike csr_array, it takes the 32-bit indices that older releases of SciPy need here.
        paths = dijkstra(csr_matrix(edges, (len(places),) * 2), directed=False)
        graph = Graph(data.origin.cpu(), places, torch.from_numpy(paths).float())
        return self.model_copy(update={"graph": graph})

    def _edges(self, starts: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """From each start to its nearest nodes: their numbers [n, k], and the lengths [n, k]."""
        count = min(self.neighbours + 1, len(places))
        distances, ends = _apart(starts, places).topk(count, largest=False)
        middles = ((starts[:, None] + places[ends]) / 2).unbind(1)
        kernels = (-((_apart(middle, places) / self.bandwidth) ** 2) / 2 for middle in middles)
        log_density = torch.stack(
            [k.logsumexp(1) - k.new_tensor(len(places)).log() for k in kernels], 1
        )
        return ends, -log_density * distances

    @torch.no_grad()
    def solve(self, problem: Problem) -> Plans:
        if self.graph is None:
            raise self.not_fitted()
        (rows, places, paths), targets = self.graph, problem.origin.clone()
        for block in row_blocks(len(problem), 4 * places.numel(), targets.device):
            part = problem.take(block)
            first, lengths = self._edges(_places(part).cpu(), places)
            walks = (lengths[..., None] + paths[first]).amin(1).to(targets)
            # Of another person's values, a plan takes what its own rules allow.
            changes = part.actions.project(
                rows.to(targets) - part.origin[:, None], part.cost.weights
            )
            ends = part.actions.target(changes)
            nearest = walks.masked_fill_(~(part.model.logit(ends) > 0), torch.inf).min(1)
            reached = nearest.values.isfinite().nonzero()[:, 0]
            targets[block][reached] = ends[reached, nearest.indices[reached]]
        return Plans.where_approved(problem, targets)


def _places(problem: Problem) -> Tensor:
    return torch.cat([problem.origin * problem.cost.weights, problem.frozen_part], 1).double()


def _apart(some: Tensor, others: Tensor) -> Tensor:
    """The faster way, by a matrix product, rounds a row differently in another batch."""
    return torch.cdist(some, others, compute_mode="donot_use_mm_for_euclid_dist")
