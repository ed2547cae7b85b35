"""The user's own model, called as it is. It has the last word on every plan."""

import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, logit

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.encoding.cells import Cells, as_frame

_SUREST = 1e-7
_RESHAPES = ("View", "Squeeze", "Unsqueeze", "Select", "Slice", "Reshape", "ToCopy", "Clone")


class Classifier:
    """A score is the probability of the favourable class. It approves above the threshold."""

    def __init__(self, model: Any, threshold: float | None, favourable: Hashable) -> None:
        # A search over settings predicts with the model that it found.
        self.model = getattr(model, "best_estimator_", model)
        if not any(hasattr(self.model, way) for way in ("predict_proba", "decision_function")):
            if not callable(self.model) and booster_kind(self.model) is None:
                raise TypeError(
                    f"A {type(model).__name__} gives no probabilities. Pass a fitted classifier, a "
                    "torch module, or a function from a DataFrame to probabilities."
                )
        elif hasattr(self.model, "__sklearn_tags__"):
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(self.model)
        self.threshold = _checked_threshold(self.model, threshold)
        self.favourable = favourable
        self.is_module = isinstance(self.model, torch.nn.Module)
        self.input_names = _input_names(self.model)
        counts_columns = hasattr(self.model, "n_features_in_") or booster_kind(self.model)
        self.takes_arrays = self.is_module or bool(counts_columns and self.input_names is None)
        self._is_squashed: bool | None = None
        self.inputs: dict[Hashable, Hashable] = {}
        """From the name that the model knows each input by, to the reference data's name."""
        self.categories: dict[Hashable, pd.CategoricalDtype] = {}
        """The columns that the model takes only as pandas categories, by the reference's names."""

    def table(self, cells: Cells) -> pd.DataFrame | np.ndarray:
        frame = as_frame({theirs: cells[ours] for theirs, ours in self.inputs.items()})
        for name, ours in self.inputs.items():
            if (known := self.categories.get(ours)) is not None and cells[ours].dtype != known:
                frame[name] = seen = cells[ours].set_categories(known.categories)
                # LightGBM reads an unseen level as empty. XGBoost 3.2 fails on it, or silently
                # takes it for the next level in the alphabet.
                if booster_kind(booster_of(self.model)) == "xgboost" and (
                    seen.isna().sum() > cells[ours].isna().sum()
                ):
                    raise ValueError(f"{name} holds a level that the model was not fitted on.")
        return frame.to_numpy() if self.takes_arrays else frame

    def scores(self, cells: Cells) -> np.ndarray:
        if not len(cells):
            return np.zeros(0)
        if self.is_module:
            with torch.no_grad():
                inputs = torch.from_numpy(cells.numbers(self.inputs.values()))
                return self.module_log_odds(inputs).sigmoid().cpu().numpy()
        return self.estimator_scores(self.model, self.table(cells))

    def estimator_scores(self, estimator: Any, table: Any) -> np.ndarray:
        """Scores from the model itself, or from the last step of its Pipeline."""
        if hasattr(estimator, "predict_proba"):
            output = estimator.predict_proba(table)
        elif hasattr(estimator, "decision_function"):
            output = expit(estimator.decision_function(table))
            if output.ndim > 1:
                raise TypeError("A classifier of more than two classes must have predict_proba.")
        elif kind := booster_kind(estimator):
            output = (estimator.inplace_predict if kind == "xgboost" else estimator.predict)(table)
        else:
            output = estimator(table)
        probabilities = np.asarray(output, dtype=float)
        if probabilities.ndim not in (1, 2) or len(probabilities) != table.shape[0]:
            raise UnusableModel(
                f"For {table.shape[0]} rows the model returned the shape {probabilities.shape}. "
                "It must return one probability for each row, or one for each row and class."
            )
        if (probabilities < 0).any() or (probabilities > 1 + 1e-6).any():
            raise UnusableModel(
                f"The model returned values from {np.nanmin(probabilities):g} to "
                f"{np.nanmax(probabilities):g}. It must return probabilities, from 0 to 1."
            )
        if probabilities.ndim == 1 or probabilities.shape[1] == 1:
            return (
                probabilities.ravel() if self.favourable_position(2) else 1 - probabilities.ravel()
            )
        labels = list(output.columns) if isinstance(output, pd.DataFrame) else None
        return probabilities[:, self.favourable_position(probabilities.shape[1], labels)]

    def favourable_position(self, count: int, labels: Sequence[Any] | None = None) -> int:
        if labels is None:
            labels = np.asarray(getattr(self.model, "classes_", range(count))).tolist()
        classes = Vocabulary(labels)
        position = classes.position(self.favourable)
        if position < 0 and self.favourable in ("0", "1"):  # typed for the classes False and True
            position = classes.position(int(str(self.favourable)))
        if position < 0:
            raise UnusableModel(
                f"The model has no class {self.favourable!r}. Set favourable to the class that "
                f"people want. {classes.hint(self.favourable)}"
            )
        return position

    def module_log_odds(self, inputs: torch.Tensor) -> torch.Tensor:
        """Of the favourable class, from a torch module: [m, columns] -> [m], differentiably."""
        if self._is_squashed is None:
            with torch.inference_mode(False), torch.enable_grad():
                probe = inputs[:1].detach().clone().requires_grad_()
                self._is_squashed = _is_squashed(self._module_output(probe))
        output = self._module_output(inputs)
        if output.shape[1] == 1:
            log_odds = output[:, 0].logit(1e-15) if self._is_squashed else output[:, 0]
            return log_odds if self.favourable_position(2) else -log_odds
        logits = output.clamp(min=1e-30).log() if self._is_squashed else output
        position = self.favourable_position(logits.shape[1])
        others = torch.cat([logits[:, :position], logits[:, position + 1 :]], 1)
        return logits[:, position] - others.logsumexp(1)

    @torch.no_grad()
    def watch_module(self, extremes: torch.Tensor) -> None:
        """Tell probabilities from logits by the outputs for rows from all over the data's range.

        The last operation does not always show it, as with the mean of several sigmoids.
        """
        output = self._module_output(extremes)
        output = output[output.isfinite().all(1)]
        if not len(output) or output.min() < 0 or output.max() > 1:
            return
        sweeps = output.shape[1] == 1 and output.max() - output.min() > 0.5
        if sweeps or (output.shape[1] > 1 and (output.sum(1) - 1).abs().max() < 1e-2):
            self._is_squashed = True

    def _module_output(self, inputs: torch.Tensor) -> torch.Tensor:
        like = next(self.model.parameters(), torch.zeros(()))
        training = [part for part in self.model.modules() if part.training]
        try:
            for part in training:
                part.training = False  # no dropout, and batch norm keeps its statistics
            output = self.model(inputs.to(like, copy=True))  # it may scale its input in place
        finally:
            for part in training:
                part.training = True
        if not isinstance(output, torch.Tensor):
            raise UnusableModel(
                f"The module returned a {type(output).__name__}. It must return one tensor, with "
                "a logit for each row, or one for each row and class."
            )
        return output.to(inputs).reshape(len(inputs), -1)

    def logits(self, scores: torch.Tensor) -> torch.Tensor:
        """The core's logit, which is above zero exactly where the score is above the threshold."""
        cut = torch.logit(scores.new_tensor(self.threshold))
        return torch.logit(scores, _SUREST).sub(cut).masked_fill(scores == self.threshold, 0)

    @property
    def cut(self) -> float:
        """The threshold as log-odds."""
        return float(logit(self.threshold))


class UnusableModel(ValueError):
    """A fault of the model or its settings, which no single row is to blame for."""


def booster_kind(model: object) -> str | None:
    """The library of a bare XGBoost or LightGBM Booster. Neither library is imported for it."""
    for library in ("xgboost", "lightgbm"):
        if library in sys.modules and isinstance(model, sys.modules[library].Booster):
            return library
    return None


def booster_of(model: Any) -> Any:
    """The Booster inside an XGBoost or LightGBM classifier, or else the model itself."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def _input_names(model: Any) -> list[Hashable] | None:
    """The columns that the model was fitted on, if it remembers them."""
    kind = booster_kind(model)
    if kind == "lightgbm":
        names = model.feature_name()
    else:
        names = getattr(model, "feature_names" if kind else "feature_names_in_", None)
    # LightGBM makes names up for an array.
    return None if names is None or names[0] == "Column_0" else np.asarray(names).tolist()


def _is_squashed(output: torch.Tensor) -> bool:
    """Whether the last thing done was a sigmoid or softmax: such outputs are not logits."""
    step = output.grad_fn
    while step is not None and type(step).__name__.startswith(_RESHAPES):
        step = step.next_functions[0][0]
    return type(step).__name__.startswith(("Sigmoid", "Softmax"))


def _checked_threshold(model: Any, threshold: float | None) -> float:
    if threshold is None:
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        own = getattr(last, "best_threshold_", getattr(last, "threshold", None))
        if isinstance(own, float) and own != 0.5:
            raise ValueError(
                f"This model has a cut-off of its own ({own:g}). Give threshold: the probability "
                "of the favourable class above which a person is approved."
            )
        return 0.5
    if not _SUREST < threshold < 1 - _SUREST:
        raise ValueError(
            f"threshold is a probability, more than {_SUREST:g} away from 0 and from 1, "
            f"not {threshold}."
        )
    return float(threshold)
