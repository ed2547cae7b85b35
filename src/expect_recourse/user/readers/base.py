"""What every reader is, and how the one for a model is found."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from expect_recourse.user.readers.predictor import Predictor, Step
from expect_recourse.user.readers.request import Request

ENTRY_POINTS = "expect_recourse.readers"

_DEFINED: list[type["Reader"]] = []
_WAYS_TO_PREDICT = {"predict", "predict_proba", "decision_function"}


@dataclass(frozen=True)
class FileOptions:
    """What the user says of a model's file, and the reference data."""

    allow_pickle: bool = False
    trust: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    favourable: str | None = None
    missing: float | None = None
    reference: pd.DataFrame | None = None


class Reader:
    """Defining a subclass registers it. It imports its library only inside its methods."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """Of the files that `load` opens."""
    is_last_resort: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        _DEFINED.append(cls)

    def read(self, model: Any, request: Request) -> Predictor | None:
        """None for a model that it does not know."""
        return None

    def step(self, transformer: Any) -> Step | None:
        """The same for a step of a Pipeline."""
        return None

    def load(self, path: Path, options: FileOptions) -> Any:
        raise NotImplementedError


def readers() -> list[Reader]:
    """Those from outside the package first, so that they can stand in for one of ours."""
    _import_all()
    ranked = sorted(
        _DEFINED, key=lambda r: (r.is_last_resort, r.__module__.startswith(__package__))
    )
    return [reader() for reader in ranked]


def read(model: Any, request: Request) -> Predictor:
    for reader in readers():
        if (reader.is_last_resort or not is_patched(model)) and (
            found := reader.read(model, request)
        ):
            return found
    raise TypeError(
        f"A {type(model).__name__} is no model that can be called. Pass a fitted estimator, a "
        "torch or Keras model, an ONNX session, or a function of a DataFrame."
    )


def is_patched(model: object) -> bool:
    """An object whose methods were replaced is no longer what its class says."""
    return not _WAYS_TO_PREDICT.isdisjoint(getattr(model, "__dict__", ()))


def class_name(model: object, library: str) -> str:
    """If the model's very class is the library's, and "" otherwise: a subclass may do anything."""
    return type(model).__name__ if type(model).__module__.partition(".")[0] == library else ""


@cache
def _import_all() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        entry.load()
