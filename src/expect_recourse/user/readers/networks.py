"""What torch and Keras share: a network that names neither its inputs nor its outputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import Tensor

from expect_recourse.user.readers.estimators import of_outputs
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.links import SHARES
from expect_recourse.user.readers.predictor import Output, Predictor, Table, Unreadable
from expect_recourse.user.readers.request import Ending, Request

_ENDINGS: dict[str, Ending] = {"logistic": "sigmoid", "softmax": "softmax", "linear": "linear"}


def network(
    call: Callable[[Table], np.ndarray],
    outputs: np.ndarray,
    ending: Ending,
    read_layers: Callable[[], Layers],
    in_torch: Callable[[Tensor], Tensor] | None,
    request: Request,
) -> Predictor:
    """`outputs` are for the examples. `ending` is used where the layers cannot be read."""
    try:
        layers = read_layers()
        ending = None if layers.reweighs_probabilities else _ENDINGS.get(layers.ending)
        parts, why = [layers.part()], ""
    except Unreadable as error:
        parts, why = [], str(error)
    scale, output = request.scale_of(outputs, ending), Output(call)
    if scale == "probability" and ending not in ("sigmoid", "softmax"):
        output = Output(call, SHARES if outputs.shape[1] == 1 else None)
    predictor = of_outputs(output, scale, outputs)
    if ending == "sigmoid" and outputs.shape[1] > 1:
        predictor = replace(predictor, classes_compete=False)
    return replace(predictor, takes_arrays=True, parts=tuple(parts), why=why, in_torch=in_torch)
