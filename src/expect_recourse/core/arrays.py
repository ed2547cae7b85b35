"""Between devices, and between tensors and the arrays that the compiled loops take."""

from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

Module = TypeVar("Module", bound=nn.Module)


def as_array(tensor: Tensor, like: Tensor | None = None) -> np.ndarray:
    """In one piece of memory, and in the dtype of `like`: each other form is compiled anew."""
    if like is not None and tensor.dtype != like.dtype:
        tensor = tensor.to(like.dtype)
    return np.ascontiguousarray(tensor.numpy(force=True))


def by_rows(tensor: Tensor, rows: int, like: Tensor) -> np.ndarray:
    """[n, ..., d] -> [n, m, d]. A single row stands for them all."""
    shape = rows, tensor.shape[1:-1].numel(), tensor.shape[-1]
    whole = tensor if len(tensor) == rows else tensor.expand(rows, *tensor.shape[1:])
    return as_array(whole, like).reshape(shape)


def as_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    """On the device of `like`."""
    tensor = torch.from_numpy(array)
    return tensor if like.is_cpu else tensor.to(like.device)


def take_rows(tensor: Tensor, rows: Tensor | slice) -> Tensor:
    """`tensor[rows]` for a slice or row numbers, by the faster of torch's two routes."""
    if isinstance(rows, slice):
        return tensor[rows]
    return tensor.index_select(0, rows.to(tensor.device))


def module_beside(module: Module, like: Tensor) -> Module:
    """The module, or if it is on another device than `like`, a copy that is on the same."""
    is_there = next(module.parameters()).device == like.device
    return module if is_there else deepcopy(module).to(like.device)
