"""Keras 3 models, on any backend."""

import sys
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from expect_recourse.user.readers.base import Reader, class_name
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.networks import network
from expect_recourse.user.readers.predictor import Predictor, Table, Unreadable
from expect_recourse.user.readers.request import Request, as_columns
from expect_recourse.user.readers.torch import last_step

_IDLE = ("InputLayer", "Dropout", "AlphaDropout", "GaussianNoise", "GaussianDropout", "Flatten")
_ACTIVATIONS = {"linear": "identity", "sigmoid": "logistic"}
_LEAKY_RELU_SLOPE = 0.2


class KerasReader(Reader):
    def read(self, model: Any, request: Request) -> Predictor | None:
        keras = sys.modules.get("keras")
        if keras is None or not isinstance(model, keras.Model):
            return None

        @torch.no_grad()
        def call(table: Table) -> np.ndarray:
            output = model(np.asarray(table, np.float32), training=False)
            return as_columns(keras.ops.convert_to_numpy(output), table.shape[0])

        def in_torch(inputs: Tensor) -> Tensor:
            output: Tensor = model(inputs.float(), training=False)
            return output.reshape(len(inputs), -1).to(inputs)

        inputs, outputs = request.tried(lambda x: (np.asarray(x, float), call(x)), None, True)
        layers = partial(_layers, model, inputs.shape[1])
        if isinstance(model, torch.nn.Module):
            ending = last_step(in_torch, torch.tensor(inputs))
            return network(call, outputs, ending, layers, in_torch, request)
        return network(call, outputs, None, layers, None, request)


def _layers(model: Any, inputs: int) -> Layers:
    kind = class_name(model, "keras")
    if kind == "Functional":
        chain = zip(model.layers, model.layers[1:], strict=False)
        is_chain = all(after.input is before.output for before, after in chain)
    if kind != "Sequential" and not (kind == "Functional" and is_chain):
        raise Unreadable("its layers are not known to be one chain")
    layers = Layers(inputs)
    for layer in model.layers:
        _add(layers, layer)
    return layers


def _add(layers: Layers, layer: Any) -> None:
    import keras

    def value(name: str) -> Any:
        held = getattr(layer, name)
        return None if held is None else keras.ops.convert_to_numpy(held)

    kind = class_name(layer, "keras")
    if kind == "Dense":
        layers.affine(value("kernel"), value("bias"))
    if kind in ("Dense", "Activation"):
        name = getattr(layer.activation, "__name__", "a layer as an activation")
        if not layer.activation.__module__.startswith("keras."):
            raise Unreadable(f"it uses {name}")
        if name == "leaky_relu":
            layers.leak(_LEAKY_RELU_SLOPE)
        else:
            layers.activate(_ACTIVATIONS.get(name, name))
    elif kind == "BatchNormalization":
        variance = value("moving_variance") + layer.epsilon
        layers.normalise(value("moving_mean"), variance, value("gamma"), value("beta"))
    elif kind == "Normalization" and not layer.invert:
        floor = keras.backend.epsilon() ** 2
        layers.normalise(value("mean"), np.maximum(value("variance"), floor))
    elif kind == "Rescaling":
        layers.scale(layer.scale, layer.offset)
    elif kind == "LeakyReLU":
        layers.leak(layer.negative_slope)
    elif kind == "ReLU":
        if layer.max_value or layer.threshold or layer.negative_slope:
            raise Unreadable("its ReLU has a ceiling, a threshold or a slope")
        layers.activate("relu")
    elif kind == "Softmax":
        layers.activate("softmax")
    elif kind not in _IDLE:
        raise Unreadable(f"it uses {type(layer).__name__}")
