"""Models around other models: Pipelines, searches, cut-offs, calibration and bound methods."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from expect_recourse.user.readers.base import Reader, class_name, read
from expect_recourse.user.readers.estimators import METHODS, fitted_inputs, linked
from expect_recourse.user.readers.links import logits_of, probabilities_of
from expect_recourse.user.readers.predictor import (
    CutOff,
    Link,
    Output,
    Part,
    Predictor,
    Scale,
    Unreadable,
    UnusableModel,
)
from expect_recourse.user.readers.request import Request
from expect_recourse.user.readers.transformers import is_pipeline, steps_of


@dataclass(frozen=True)
class Labelled:
    """A model with the labels that its file does not hold, in the order of its outputs."""

    model: Any
    classes: Sequence[Any]


class WrapperReader(Reader):
    def read(self, model: Any, request: Request) -> Predictor | None:
        if isinstance(model, Labelled):
            return _labelled(read(model.model, request), model.classes)
        if inspect.ismethod(model) and model.__name__ in (*METHODS.values(), "predict"):
            return _bound_method(model, request)
        if is_pipeline(model):
            return _pipeline(model, request)
        name = class_name(model, "sklearn")
        if name.endswith("SearchCV") and hasattr(model, "best_estimator_"):
            return read(model.best_estimator_, request)
        if name == "FrozenEstimator":
            return read(model.estimator, request)
        if name in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
            return _with_cut_off(model, request)
        if name == "CalibratedClassifierCV":
            return _calibrated(model, request)
        return None


def _labelled(inner: Predictor, classes: Sequence[Any]) -> Predictor:
    own = list(inner.classes or ())
    if own != list(range(len(classes))) or len(set(classes)) < len(classes):
        has = f"the classes {own}" if own else "no classes"
        raise UnusableModel(f"--classes gives {list(classes)}, but the model has {has}.")
    if (predict := inner.predict) is None:
        return replace(inner, classes=classes)
    labels = np.array(classes, dtype=object)
    return replace(inner, classes=classes, predict=lambda x: labels[np.asarray(predict(x), int)])


def _bound_method(method: Any, request: Request) -> Predictor | None:
    """It stands for its model, whose labels and structure would otherwise be lost."""
    if callable(method.__self__):  # a network's own methods need not do what calling it does
        return None
    inner = read(method.__self__, request)
    if request.ends is None:
        return None if inner.classes is None else inner
    if method.__name__ == METHODS["logit"]:
        outputs: dict[Scale, Output] = {"number": inner.outputs["logit"]}
        return replace(inner, outputs=outputs, classes=None, predict=None, cut_off=None)
    if method.__name__ == "predict" and inner.predict:
        raise UnusableModel("This predict gives classes. Pass the model itself with approve.")
    return inner


def _pipeline(model: Any, request: Request) -> Predictor:
    ends_in_a_network = len(model.steps) > 1 and not hasattr(model.steps[-1][1], "fit")
    names, takes_arrays = fitted_inputs(model[:-1] if ends_in_a_network else model)
    steps = steps_of(model[:-1]) if len(model.steps) > 1 else []
    if not steps:
        return read(model.steps[-1][1], request)
    inner = read(model.steps[-1][1], request.behind(steps, names, takes_arrays))
    return replace(inner, inputs=names, takes_arrays=takes_arrays, steps=(*steps, *inner.steps))


def _response(inner: Predictor, preferred: Sequence[Scale]) -> Scale:
    return next(scale for scale in preferred if scale in inner.outputs)


def _parts_of(inner: Predictor) -> tuple[Part, ...]:
    """A wrapper's methods do the inner model's preprocessing themselves, so it joins the parts."""
    parts = inner.parts or (Part((), ()),)
    return tuple(Part((*inner.steps, *part.steps), part.scores) for part in parts)


def _around(inner: Predictor, wrapper: Any, links: dict[Scale, Link | None]) -> Predictor:
    return replace(
        inner,
        outputs={s: Output(getattr(wrapper, METHODS[s]), link) for s, link in links.items()},
        predict=wrapper.predict,
        predict_is_known=True,
        cut_off=None,
        steps=tuple(takewhile(lambda step: step.is_ours, inner.steps)),
        parts=_parts_of(inner),
    )


def _with_cut_off(model: Any, request: Request) -> Predictor:
    if not hasattr(model, "threshold"):  # a fixed one may wrap a model that is fitted already
        fitted_inputs(model)
    inner = read(getattr(model, "estimator_", model.estimator), request)
    asked = [scale for scale, name in METHODS.items() if model.response_method in (name, "auto")]
    scale, classes = _response(inner, asked), list(inner.classes or ())
    if hasattr(model, "best_threshold_"):
        value, label = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        value, label = model.threshold, model.pos_label
    if value == "auto":
        value = 0.5 if scale == "probability" else 0.0
    cut_off = CutOff(scale, 1 if label is None else classes.index(label), float(value))
    links = {name: inner.outputs[name].link for name in (scale, *inner.outputs)}
    return replace(_around(inner, model, links), cut_off=cut_off)


def _calibrated(model: Any, request: Request) -> Predictor:
    """The mean of its members' calibrated probabilities."""
    fitted_inputs(model)
    members = model.calibrated_classifiers_
    inners = [read(member.estimator, request) for member in members]
    predictor = _around(inners[0], model, {"probability": None})
    predictor = replace(predictor, classes=model.classes_.tolist(), classes_compete=True)
    try:
        calibrations = [_calibration(*pair) for pair in zip(members, inners, strict=True)]
    except Unreadable as error:
        return replace(predictor, parts=(Part(predictor.parts[0].steps, ()),), why=str(error))
    counts = [sum(len(part.scores) for part in inner.parts) for inner in inners]

    def logits(scores: Tensor) -> Tensor:
        pairs = zip(calibrations, scores.split(counts, -1), strict=True)
        each = [calibrate(own) for calibrate, own in pairs]
        if len(each) == 1:
            return each[0]
        if each[0].shape[-1] > 1:
            return logits_of(torch.stack([*map(probabilities_of, each)]).mean(0))
        # Each class has its own sum, so that a probability near 1 keeps its digits.
        odds = torch.stack(each)
        second, first = (own.sigmoid().sum(0).clamp(min=1e-300) for own in (odds, -odds))
        return (second / first).log()

    parts = tuple(part for inner in inners for part in _parts_of(inner))
    link = Link(logits, is_smooth=model.method != "isotonic")
    return replace(linked(predictor, probability=link), parts=parts)


def _calibration(member: Any, inner: Predictor) -> Callable[[Tensor], Tensor]:
    """From the scores of one member's model to its calibrated logits."""
    scale = _response(inner, ("logit", "probability"))
    link, calibrators = inner.outputs[scale].link, member.calibrators
    if not inner.is_exact or link is None:
        raise Unreadable(inner.why or "its probabilities do not follow from its scores")
    if len(inner.classes or ()) != len(member.classes):
        raise Unreadable("one of its members never saw one of the classes")

    def logits(scores: Tensor) -> Tensor:
        seen = link.function(scores)
        if member.method == "temperature":
            # scikit-learn takes a decision d of two classes for the logits -d and d.
            doubled = scale == "logit" and seen.shape[-1] == 1
            return seen * float(calibrators[0].beta_) * (1 + doubled)
        seen = probabilities_of(seen) if scale == "probability" else seen
        if member.method == "sigmoid" and len(calibrators) == 1:
            return _calibrate(calibrators[0], seen[..., :1])
        each = torch.stack([_calibrate(c, seen[..., k]) for k, c in enumerate(calibrators)], -1)
        shares = each.sigmoid() if member.method == "sigmoid" else each
        return logits_of(shares)

    return logits


def _calibrate(calibrator: Any, values: Tensor) -> Tensor:
    """Log-odds from Platt's sigmoid, or a probability from an isotonic fit."""
    if hasattr(calibrator, "a_"):
        return (values * -float(calibrator.a_)).sub_(float(calibrator.b_))
    fit = calibrator.X_thresholds_, calibrator.y_thresholds_
    return torch.from_numpy(np.asarray(np.interp(values.cpu().numpy(), *fit))).to(values)
