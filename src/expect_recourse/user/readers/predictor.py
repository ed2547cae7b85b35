"""What a reader says of a model: how to call it, what it returns, and its exact form."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

from torch import Tensor

from expect_recourse.core.network import Network
from expect_recourse.core.trees import Ensemble

Scale = Literal["probability", "logit", "number"]
Lock = AbstractContextManager[Any]
Table = Any
"""A DataFrame, an array or a sparse matrix."""


class UnusableModel(ValueError):
    """A fault of the model or its settings, which no single row is to blame for."""


class Unreadable(Exception):
    """The model has no exact form here. The message says why, in the user's terms."""


@dataclass(frozen=True)
class Step:
    """One step of preprocessing, and what it does to its columns."""

    name: str
    transform: Callable[[Table], Table]
    effect: Literal["copies", "scales", "bends", "mixes", "unknown"] = "unknown"
    """Each output is one input as it is, an affine function of one, any function of one, an affine
    function of several, or anything."""
    keeps_columns: bool = False
    """Output i comes from input i."""
    breaks: Mapping[int, Sequence[float]] = field(default_factory=dict)
    """By input: the values at which a bending step may jump or have a kink."""
    levels: Mapping[int, Sequence[Any]] = field(default_factory=dict)
    """The inputs that it reads as categories, with the levels that it knows."""
    names: Sequence[Hashable] = ()
    """If it picks its inputs from a DataFrame by name: the names, in the order meant above."""
    is_ours: bool = False
    """It gives a table the types that the model needs, and the model would not do it itself."""
    branches: "Sequence[Branch]" = ()
    """In place of an effect: its outputs are theirs, side by side."""


class Branch(NamedTuple):
    inputs: Sequence[int] | None
    """None for all of them."""
    steps: Sequence[Step]
    width: int | None = None


class Part(NamedTuple):
    """Steps that end in a matrix of numbers, and the scores that are computed from it.

    Without scores, it only tells which levels the model knows.
    """

    steps: tuple[Step, ...]
    scores: tuple[Network | Ensemble, ...]


@dataclass(frozen=True)
class Link:
    """From all the parts' scores [..., scores] to an output [..., columns], in torch.

    For a classifier it gives logits, even where the output is a probability: a column for each
    class, or the log-odds of the second alone. From one score it must be monotone.
    """

    function: Callable[[Tensor], Tensor]
    is_smooth: bool = True


SAME = Link(lambda scores: scores)


class Output(NamedTuple):
    call: Callable[[Table], Any]
    """Returns [n], or [n, classes]."""
    link: Link | None = SAME
    """None if it does not follow from the parts."""


class CutOff(NamedTuple):
    """The class at `position` is predicted when its output is above `value`."""

    scale: Scale
    position: int
    value: float
    is_inclusive: bool = True
    doubt: float = 0.0
    """How far off `value` may be, if it was only observed."""


@dataclass(frozen=True)
class Predictor:
    outputs: Mapping[Scale, Output]
    """The first is the one that the model's own decision follows."""
    classes: Sequence[Any] | None = None
    """None for a model that returns a number."""
    predict: Callable[[Table], Any] | None = None
    """Its own decision, as classes."""
    cut_off: CutOff | None = None
    predict_is_known: bool = True
    """`predict` applies `cut_off` or else picks the top class, and does nothing more."""
    classes_compete: bool = True
    """Otherwise each has a probability of its own, and they need not add up to 1."""
    inputs: Sequence[Hashable] | None = None
    """The columns that it was fitted on. None takes the reference data's, in their order."""
    takes_arrays: bool = False
    steps: tuple[Step, ...] = ()
    """They come before every call, and before the parts' own."""
    parts: tuple[Part, ...] = ()
    why: str = ""
    """Without parts, the reason."""
    in_torch: Callable[[Tensor], Tensor] | None = None
    """The first output again, [m, inputs] -> [m, columns], in a way that autograd can follow."""

    @property
    def is_exact(self) -> bool:
        return bool(self.parts) and all(part.scores for part in self.parts)

    def behind(self, lock: Lock) -> Self:
        """With each call of the user's code made while holding the lock."""

        def held(call: Any) -> Any:
            def calling(table: Table) -> Any:
                with lock:
                    return call(table)

            return call and calling

        def guarded(steps: Sequence[Step]) -> tuple[Step, ...]:
            return tuple(replace(step, transform=held(step.transform)) for step in steps)

        return replace(
            self,
            outputs={
                scale: out._replace(call=held(out.call)) for scale, out in self.outputs.items()
            },
            predict=held(self.predict),
            steps=guarded(self.steps),
            parts=tuple(part._replace(steps=guarded(part.steps)) for part in self.parts),
            in_torch=held(self.in_torch),
        )

    def with_parts(self, read: Callable[[], Sequence[Part]]) -> Self:
        """With the parts that `read` gives, or with the reason why it cannot."""
        try:
            return replace(self, parts=tuple(read()))
        except Unreadable as error:
            return replace(self, why=str(error))


def through(steps: Sequence[Step], table: Table) -> Table:
    for step in steps:
        table = step.transform(table)
    return table
