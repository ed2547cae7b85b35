"""Watch a module run, and read it as layers if it is one chain of known operations.

Unlike torch.fx, this patches nothing, so it is safe beside other threads.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.predictor import Unreadable

_QUESTIONS = {"dim", "size", "__get__", "__len__", "numel", "is_floating_point"}
_RESHAPES = {"view", "reshape", "flatten", "squeeze", "unsqueeze", "contiguous", "clone", "detach"}
_CASTS = {"to", "float", "double", "type_as"}
_ACTIVATIONS = {"relu": "relu", "tanh": "tanh", "sigmoid": "logistic"}


@torch.no_grad()
def traced_layers(module: nn.Module, inputs: Tensor) -> Layers:
    if isinstance(module, torch.jit.ScriptModule):
        raise Unreadable("it is TorchScript")
    with _Watcher(inputs.clone()) as watcher:
        output = module(watcher.latest)
    if watcher.why or output is not watcher.latest:
        raise Unreadable(watcher.why or "its layers are not one chain")
    return watcher.layers


class _Watcher(TorchFunctionMode):
    def __init__(self, inputs: Tensor) -> None:
        super().__init__()
        self.layers, self.why = Layers(inputs.shape[1]), ""
        self.latest, self._chain = inputs, [inputs]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, kwargs = func(*args, **(kwargs or {})), kwargs or {}
        given = [*args, *kwargs.values()]
        given += [part for some in given if isinstance(some, list | tuple) for part in some]
        derived = [part for part in given if any(part is seen for seen in self._chain)]
        name = getattr(func, "__name__", "")
        if self.why or not derived or (name in _QUESTIONS and not isinstance(result, Tensor)):
            return result
        try:
            if len(derived) > 1 or not args or args[0] is not self.latest:
                raise Unreadable("its layers are not one chain")
            self._note(name.strip("_"), result, *args, **kwargs)
        except Unreadable as error:
            self.why = str(error)
        self.latest = result
        self._chain.append(result)
        return result

    def _note(self, name: str, result: Any, before: Tensor, *rest: Any, **named: Any) -> None:
        layers = self.layers

        def argument(position: int, key: str, default: Any = None) -> Any:
            return rest[position] if position < len(rest) else named.get(key, default)

        if not isinstance(result, Tensor) or not result.is_floating_point():
            raise Unreadable(f"it uses {name}")
        if name == "linear":
            layers.affine(argument(0, "weight").T, argument(1, "bias"))
        elif name == "batch_norm" and not argument(4, "training"):
            variance = argument(1, "running_var") + argument(6, "eps", 1e-5)
            gain, shift = argument(2, "weight"), argument(3, "bias")
            layers.normalise(argument(0, "running_mean"), variance, gain, shift)
        elif name in ("add", "iadd", "radd", "sub", "isub") and len(rest) == 1 and not named:
            layers.scale(shift=-rest[0] if "sub" in name else rest[0])
        elif name in ("mul", "imul", "rmul") and len(rest) == 1:
            layers.scale(rest[0])
        elif name in ("div", "truediv", "idiv", "itruediv") and len(rest) == 1 and not named:
            layers.scale(1 / torch.as_tensor(rest[0], dtype=torch.float64))
        elif name in _ACTIVATIONS or (name == "elu" and argument(0, "alpha", 1) == 1):
            layers.activate(_ACTIVATIONS.get(name, name))
        elif name in ("leaky_relu", "prelu"):
            layers.leak(argument(0, "negative_slope", 0.01))
        elif name in ("softmax", "log_softmax") and argument(0, "dim") in (1, -1, None):
            layers.activate(name)
        elif not (
            ("dropout" in name and not argument(1, "training", True))
            or (name in _RESHAPES | _CASTS and result.shape[:1] == before.shape[:1])
        ):
            raise Unreadable(f"it uses {name}")
