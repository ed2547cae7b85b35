"""ONNX models and their files, called through ONNX Runtime."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.user.readers.base import FileOptions, Reader, class_name
from expect_recourse.user.readers.estimators import of_outputs
from expect_recourse.user.readers.predictor import Output, Predictor, Table, UnusableModel
from expect_recourse.user.readers.request import Ending, Request, as_columns

_TYPES = {"float": np.float32, "double": np.float64, "int64": np.int64, "int32": np.int32}
_RESHAPES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast")
_ENDINGS: dict[str, Ending] = {"Sigmoid": "sigmoid", "Softmax": "softmax", "Gemm": "linear"}


class OnnxReader(Reader):
    suffixes = (".onnx",)

    def read(self, model: Any, request: Request) -> Predictor | None:
        if type(model).__name__ == "ModelProto":
            import onnxruntime

            options = onnxruntime.SessionOptions()
            options.log_severity_level = 3  # errors only
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            return _read(session, model.graph, request)
        if class_name(model, "onnxruntime") == "InferenceSession":
            import onnx

            saved = model._model_bytes or Path(model._model_path).read_bytes()
            return _read(model, onnx.load_from_string(saved).graph, request)
        return None

    def load(self, path: Path, options: FileOptions) -> Any:
        import onnx

        model = onnx.load(path)
        onnx.checker.check_model(model)
        return model


def _read(session: Any, graph: Any, request: Request) -> Predictor:
    inputs, outputs = session.get_inputs(), [output.name for output in session.get_outputs()]
    if any(isinstance(entry.shape[0], int) for entry in inputs if entry.shape):
        raise UnusableModel(
            "The ONNX model takes a fixed number of rows. Export it with a dynamic first axis."
        )
    labels = _labels(graph)
    if len(outputs) > 1 + bool(labels):
        raise UnusableModel(f"The ONNX model has several outputs, {outputs}. Export only one.")
    names = [entry.name for entry in inputs] if len(inputs) > 1 else None

    def run(output: str, table: Table) -> Any:
        columns = (
            [pd.DataFrame(table).iloc[:, [j]] for j in range(len(inputs))] if names else [table]
        )
        feed = {e.name: _as_input(cells, e) for e, cells in zip(inputs, columns, strict=True)}
        return session.run([output], feed)[0]

    def call(table: Table) -> np.ndarray:
        output = run(outputs[-1], table)
        if isinstance(output, list):  # a mapping from labels to probabilities for each row
            output = np.array([[row[label] for row in output] for label in labels]).T
        return as_columns(output, table.shape[0])

    values, last = request.tried(call, names, names is None), _last_step(graph, outputs[-1])
    scale = "number" if "Regressor" in last else request.scale_of(values, _ENDINGS.get(last))
    predictor = of_outputs(Output(call), scale, values)
    if labels and len(outputs) > 1:
        predict = lambda table: run(outputs[0], table)  # noqa: E731
        predictor = replace(predictor, predict=predict, predict_is_known=False)
    why = "an ONNX model is run by ONNX Runtime"
    classes = labels or predictor.classes
    return replace(predictor, classes=classes, inputs=names, takes_arrays=names is None, why=why)


def _as_input(cells: Table, entry: Any) -> np.ndarray:
    kind = entry.type.removeprefix("tensor(").removesuffix(")")
    if kind in _TYPES:
        values = np.asarray(cells, float)
        if kind.startswith("int") and not np.isfinite(values).all():
            raise ValueError(f"{entry.name} takes whole numbers only.")
        values = (values.round() if kind.startswith("int") else values).astype(_TYPES[kind])
    else:
        values = np.asarray(cells, object).astype(bool if kind == "bool" else str)
    return values.ravel() if len(entry.shape) == 1 else values


def _labels(graph: Any) -> list[Any]:
    """As the last operator that lists classes has them, or as skl2onnx stores a network's."""
    from onnx import helper, numpy_helper

    listed = [numpy_helper.to_array(t).tolist() for t in graph.initializer if t.name == "classes"]
    for node in graph.node:
        attributes = (a for a in node.attribute if a.name.startswith("classlabels_"))
        listed += filter(None, map(helper.get_attribute_value, attributes))
    last = listed[-1] if listed else []
    return [label.decode() if isinstance(label, bytes) else label for label in last]


def _last_step(graph: Any, output: str) -> str:
    makers = {name: node for node in graph.node for name in node.output}
    node = makers[output]
    while node.op_type in _RESHAPES and node.input[0] in makers:
        node = makers[node.input[0]]
    return str(node.op_type)
