"""What a reader may consult beside the model: the user's settings, and rows to try it on."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from expect_recourse.user.readers.predictor import Scale, Step, Table, UnusableModel, through

Names = Sequence[Hashable] | None
Ending = Literal["sigmoid", "softmax", "linear"] | None

_ROUNDING = 1e-6
_SUM_TOLERANCE = 1e-2
# Outputs that are all positive and go beyond this look like points.
_LARGEST_LOGIT = 16


@dataclass(frozen=True)
class Request:
    """Tables are asked for by the model's names for its inputs, and whether it takes arrays."""

    examples: Callable[[Names, bool], Iterator[Callable[[], Table]]]
    """The best first: rows from all over the data's range, a typical row, and some applicants."""
    every_value: Callable[[Names, bool], Table]
    """Rows that hold every level that these applicants and their plans can have."""
    output: Scale | None = None
    ends: np.ndarray | None = None
    """The finite ends of `approve`, if it was given."""

    def tried(self, call: Callable[[Table], Any], names: Names, as_array: bool) -> Any:
        """What `call` returns for the best examples that it accepts."""
        errors: list[Exception] = []
        for table in self.examples(names, as_array):
            try:
                return call(table())
            except Exception as error:  # the user's code may raise anything
                errors.append(error)
        if isinstance(errors[-1], UnusableModel):
            raise errors[-1]
        raise fails_on_a_typical_row(errors[-1]) from errors[-1]

    def behind(self, steps: Sequence[Step], names: Names, as_array: bool) -> Self:
        """For the model that comes after these steps."""

        def examples(*_: object) -> Iterator[Callable[[], Table]]:
            for table in self.examples(names, as_array):
                yield lambda table=table: through(steps, table())  # type: ignore[misc]

        def every_value(*_: object) -> Table:
            return through(steps, self.every_value(names, as_array))

        return replace(self, examples=examples, every_value=every_value)

    def scale_of(self, outputs: np.ndarray, ending: Ending) -> Scale:
        """What a network returns, from its last operation and its outputs for the examples."""
        seen = outputs[np.isfinite(outputs).all(1)]
        low, high = seen.min(initial=np.inf), seen.max(initial=-np.inf)
        are_shares = low >= 0 and high <= 1 + _ROUNDING
        if ending in ("sigmoid", "softmax"):
            if self.output == "logit":
                raise UnusableModel(f"output is 'logit', but the model ends in a {ending}.")
            return "probability"
        if self.output:
            return self.output
        if outputs.shape[1] > 1:
            if not are_shares:
                return "logit"
            if add_up_to_one(seen):
                return "probability"
        elif are_shares and high - low > 0.5:
            if ending != "linear":  # as logits, these would approve everyone in the data's range
                return "probability"
        elif self.ends is not None:
            if not ((self.ends >= 0) & (self.ends <= 1)).all():
                return "number"
        elif low < 0 < high or (ending == "linear" and (low < 0 or high < _LARGEST_LOGIT)):
            return "logit"
        raise UnusableModel(
            f"Over the data's range the model returns {low:.4g} to {high:.4g}, which can be read "
            "in more than one way. Set output to 'probability' or 'logit' or, for a score to "
            "compare with approve as it is, to 'number'."
        )


def add_up_to_one(probabilities: np.ndarray) -> bool:
    return not (np.abs(probabilities.sum(1) - 1) > _SUM_TOLERANCE).any()


def as_columns(output: Any, rows: int) -> np.ndarray:
    """What a model returned for so many rows, as [rows, columns] in float64."""
    try:
        values = np.asarray(output, dtype=float)
    except (TypeError, ValueError) as error:
        raise UnusableModel(f"The model must return numbers. {summary(error)}") from error
    if values.ndim not in (1, 2) or len(values) != rows:
        raise UnusableModel(
            f"For {rows} rows the model returned the shape {values.shape}. "
            "It must return one number for each row, or one for each row and class."
        )
    return values[:, None] if values.ndim == 1 else values


def fails_on_a_typical_row(error: Exception, oddities: str = "") -> UnusableModel:
    return UnusableModel(
        f"The model fails even on a typical row.{oddities} Do the applicants and any reference "
        "data have the columns that it was fitted on, and are all others under `ignore`? "
        f"{summary(error)}"
    )


def summary(error: Exception) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"
