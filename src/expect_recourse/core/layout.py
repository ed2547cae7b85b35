"""Which columns make up each feature: a number is one column, and a category a run of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Layout:
    membership: Tensor
    """[d, features]: 1 where a column belongs to a feature."""
    feature: Tensor
    """[d]: each column's feature."""
    first: Tensor
    """[features]: each feature's first column."""
    in_category: Tensor
    """[d]: 1 for the columns of categories."""
    runs: np.ndarray
    """[features, 3]: where each one's columns start and stop, and 1 for a category."""

    def highest(self, values: Tensor) -> Tensor:
        """The highest of each feature's values, in all of its columns: [..., d] -> [..., d]."""
        index = self.feature.expand_as(values)
        top = values.new_empty(*values.shape[:-1], len(self.first))
        return top.scatter_reduce_(-1, index, values, "amax", include_self=False).gather(-1, index)


@lru_cache(maxsize=32)
@torch.inference_mode(False)
def layout_of(
    columns: int, runs: tuple[tuple[int, int], ...], dtype: torch.dtype, device: torch.device
) -> Layout:
    starts = torch.ones(columns, dtype=torch.long, device=device)
    in_category = torch.zeros(columns, dtype=dtype, device=device)
    for start, stop in runs:
        starts[start + 1 : stop], in_category[start:stop] = 0, 1
    feature = starts.cumsum(0) - 1
    membership = torch.nn.functional.one_hot(feature).to(dtype)
    first = starts.nonzero()[:, 0]
    spans = first, first + feature.bincount(), in_category[first].long()
    return Layout(membership, feature, first, in_category, torch.stack(spans, 1).cpu().numpy())
