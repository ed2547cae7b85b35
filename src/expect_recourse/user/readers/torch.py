"""torch modules, and the weights of a Sequential in a .safetensors file."""

import re
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from expect_recourse.user.readers.base import FileOptions, Reader
from expect_recourse.user.readers.networks import network
from expect_recourse.user.readers.predictor import Predictor, Table, UnusableModel
from expect_recourse.user.readers.request import Ending, Request
from expect_recourse.user.readers.torch_tracing import traced_layers

_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Select", "Slice", "Reshape", "ToCopy", "Clone")
_LAST_STEPS: dict[str, Ending] = {"Sigmoid": "sigmoid", "Softmax": "softmax", "Addmm": "linear"}
_BETWEEN = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid, "gelu": nn.GELU}


class TorchReader(Reader):
    suffixes = (".safetensors",)

    def read(self, model: Any, request: Request) -> Predictor | None:
        is_keras = any(kind.__module__.startswith("keras.") for kind in type(model).__mro__)
        if not isinstance(model, nn.Module) or is_keras:
            return None
        module = _private_copy(model)
        like, inputs, outputs = request.tried(lambda x: _first_call(module, x), None, True)

        def in_torch(inputs: Tensor) -> Tensor:
            return _run(module, inputs.to(like, copy=True)).to(inputs)  # it may work in place

        @torch.no_grad()
        def call(table: Table) -> np.ndarray:
            return in_torch(torch.tensor(np.asarray(table, float))).numpy()

        def layers() -> Any:
            return traced_layers(module, inputs)

        ending = last_step(in_torch, inputs)
        return network(call, outputs.double().cpu().numpy(), ending, layers, in_torch, request)

    def load(self, path: Path, options: FileOptions) -> Any:
        """The `state_dict` of a Sequential of Linear layers; the metadata names the activation."""
        from safetensors import safe_open

        with safe_open(path, "pt") as file:
            state = {name: file.get_tensor(name) for name in list(file.keys())}
            activation = (file.metadata() or {}).get("activation", "").lower()
        if not all(re.fullmatch(r"(\d+\.)?(weight|bias)", name) for name in state) or any(
            part.dim() != 2 for name, part in state.items() if name.endswith("weight")
        ):
            raise ValueError(
                "Expected the state_dict of an nn.Sequential of Linear layers. Export any other "
                "module to ONNX, or pass it to advise in Python."
            )
        prefixes = sorted({re.sub("[a-z]", "", name) for name in state}, key=lambda p: (len(p), p))
        layers: list[nn.Module] = []
        for before, prefix in zip([None, *prefixes], prefixes, strict=False):
            # Layers without weights leave gaps in the numbers.
            if before and int(prefix[:-1]) > int(before[:-1]) + 1:
                if activation not in _BETWEEN:
                    raise ValueError(
                        "The weights do not say what stands between the layers. Save them with "
                        f'metadata={{"activation": ...}}, one of {", ".join(_BETWEEN)}.'
                    )
                layers.append(_BETWEEN[activation]())
            own = {key: state[prefix + key] for key in ("weight", "bias") if prefix + key in state}
            outputs, inputs = own["weight"].shape
            layers.append(nn.Linear(inputs, outputs, "bias" in own, dtype=own["weight"].dtype))
            layers[-1].load_state_dict(own)
        return nn.Sequential(*layers)


def _private_copy(module: nn.Module) -> nn.Module:
    """In evaluation mode. The user's own module is never touched, so threads may share it."""
    shared: dict[int, Any] = {}
    for part in module.modules():
        for value in vars(part).values():
            if isinstance(value, Tensor) and not value.is_leaf:  # deepcopy refuses these
                shared[id(value)] = value.detach().clone()
            elif type(value).__module__ in ("_thread", "_io"):  # and locks and open files
                shared[id(value)] = value
    try:
        return deepcopy(module, shared).eval()
    except Exception as error:  # the user's module may hold anything
        raise UnusableModel(
            f"The module cannot be copied ({error}). Pass a function that calls it instead."
        ) from error


def _run(module: nn.Module, inputs: Tensor) -> Tensor:
    output = module(inputs)
    if not isinstance(output, Tensor):
        raise UnusableModel(
            f"The module returned a {type(output).__name__}. It must return one tensor, with "
            "a number for each row, or one for each row and class."
        )
    return output.reshape(len(inputs), -1)


@torch.no_grad()
def _first_call(module: nn.Module, table: Table) -> tuple[Tensor, Tensor, Tensor]:
    """A tensor of the type that the module takes, the table as such, and its outputs.

    A frozen TorchScript module does not show its weights, so only a call can tell their type.
    """
    held = [part for part in (*module.parameters(), *module.buffers()) if part.is_floating_point()]
    likes = [*held[:1], torch.zeros(0, dtype=torch.float32), torch.zeros(0, dtype=torch.float64)]
    errors = []
    for like in likes:
        inputs = torch.tensor(np.asarray(table, float)).to(like)
        try:
            return like, inputs, _run(module, inputs.clone())
        except RuntimeError as error:
            errors.append(error)
    raise errors[0]


@torch.enable_grad()
def last_step(in_torch: Callable[[Tensor], Tensor], inputs: Tensor) -> Ending:
    step = in_torch(inputs[:2].detach().requires_grad_()).grad_fn
    while step is not None and type(step).__name__.startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return _LAST_STEPS.get(type(step).__name__.partition("Backward")[0])
