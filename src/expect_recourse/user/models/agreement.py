"""Settle what counts as approved, from what the model is and what the user says."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.user.models.approval import Approval
from expect_recourse.user.models.criterion import Criterion
from expect_recourse.user.readers.estimators import are_plain
from expect_recourse.user.readers.links import SUREST
from expect_recourse.user.readers.predictor import CutOff, Predictor, UnusableModel

# Half a unit in the sixth digit: a cut-off copied from a message still matches.
_SAME_CUT_OFF = 1e-6


def approval_for(predictor: Predictor, criterion: Criterion) -> Approval:
    """Whatever can be read in two ways is an error that names the setting to give."""
    if criterion.output not in (None, *predictor.outputs):
        returns = next(iter(predictor.outputs))
        raise UnusableModel(f"output is {criterion.output!r}, but this model returns a {returns}.")
    if predictor.classes is None:
        return _of_a_number(criterion)
    approval = _of_classes(predictor, criterion)
    if approval.scale == "logit" and approval.wanted is None:
        return replace(approval, words=f"{approval.words}, taking its output for log-odds")
    return approval


def _of_classes(predictor: Predictor, criterion: Criterion) -> Approval:
    if criterion.approve is not None:
        approval = _of_a_range(predictor, criterion)
    else:
        position = _favourable_position(list(predictor.classes or ()), criterion.favourable)
        if criterion.threshold is None:
            return _the_models_own(predictor, position)
        approval = _of_a_threshold(predictor, position, criterion.threshold)
    if predictor.cut_off is None:
        return replace(approval, classes_compete=predictor.classes_compete)
    return _reconciled(predictor, predictor.cut_off, approval)


def _of_a_number(criterion: Criterion) -> Approval:
    if criterion.approve is None:
        raise UnusableModel(
            "The model returns a number and no class. Say which numbers are approved, as in "
            "approve=(620, None) for 620 or more."
        )
    if criterion.favourable is not None:
        raise UnusableModel("The model returns a number, so it takes approve and no favourable.")
    words = f"the model's output is {_range_words(criterion.approve)}"
    return Approval(words, "number", 0, criterion.approve, is_inclusive=True)


def _of_a_range(predictor: Predictor, criterion: Criterion) -> Approval:
    classes, (low, high) = list(predictor.classes or ()), criterion.approve or (None, None)
    if len(classes) > 2:
        raise UnusableModel(
            f"The model has {len(classes)} classes, and approve needs two. Name the wanted one "
            "with favourable, and give a threshold if it must do more than win."
        )
    if "probability" not in predictor.outputs and predictor.predict is not None:
        raise UnusableModel(
            "The model gives no probabilities. For a range of its decision function, pass "
            "model.decision_function as the model."
        )
    low = None if low is None or (low == 0).all() else low
    high = None if high is None or (high == 1).all() else high
    for end in (low, high):
        _check_probabilities(end, f"approve is about the probability of class {classes[1]!r}")
    if low is None and high is None:
        raise UnusableModel("approve takes in every probability, so everyone would be approved.")
    if criterion.favourable is not None:
        wanted = _favourable_position(classes, criterion.favourable)
        if (high if wanted else low) is not None:
            raise UnusableModel(
                f"approve is about the probability of class {classes[1]!r}, and this range does "
                f"not favour class {classes[wanted]!r}. Leave favourable out, or use threshold."
            )
    words = f"the probability of class {classes[1]!r} is {_range_words((low, high))}"
    return _on_probabilities(predictor, Approval(words, "probability", 1, (low, high), True))


def _of_a_threshold(predictor: Predictor, position: int, threshold: np.ndarray) -> Approval:
    classes = list(predictor.classes or ())
    _check_probabilities(threshold, "threshold is a probability")
    if "probability" not in predictor.outputs and len(classes) > 2 and predictor.predict:
        raise UnusableModel("The model gives no probabilities, so it takes no threshold.")
    words = f"the probability of class {classes[position]!r} is above {_end_words(threshold)}"
    return _on_probabilities(predictor, Approval(words, "probability", position, (threshold, None)))


def _on_probabilities(predictor: Predictor, approval: Approval) -> Approval:
    if "probability" in predictor.outputs:
        return approval
    low, high = (None if end is None else logit(end) for end in approval.ends)
    return replace(approval, scale="logit", ends=(low, high))


def _the_models_own(predictor: Predictor, position: int) -> Approval:
    classes, scale = list(predictor.classes or ()), next(iter(predictor.outputs))
    label, is_inclusive = classes[position], False
    words, end = f"the probability of class {label!r} is above 0.5", 0.5 * (scale == "probability")
    ends: Any = (np.array([end]), None)
    if len(classes) > 2 and predictor.classes_compete:
        words, ends = f"class {label!r} is the likeliest", (None, None)
    if predictor.predict is not None:
        words = f"the model's own predict gives class {label!r}"
        is_inclusive = position == 0  # of two classes that tie, it gives the first
    if (own := predictor.cut_off) is not None:
        is_same = own.position == position
        end = own.value if is_same else (scale == "probability") - own.value
        ends, is_inclusive = (np.array([end]), None), own.is_inclusive == is_same
        words += f" ({_cut_off_words(predictor, own)})"
    wanted = None if predictor.predict is None else label
    return Approval(words, scale, position, ends, is_inclusive, wanted, predictor.classes_compete)


def _reconciled(predictor: Predictor, own: CutOff, stated: Approval) -> Approval:
    """A stated cut-off may only repeat the model's own, which then decides."""
    low, high = stated.ends
    end = low if high is None else high if low is None else None
    if end is not None:
        shares = end if stated.scale == "probability" else expit(end)
        shares = shares if stated.position == own.position else 1 - shares
        span = np.array([own.value - own.doubt, own.value + own.doubt])
        least, most = span if own.scale == "probability" else expit(span)
        if ((least - _SAME_CUT_OFF <= shares) & (shares <= most + _SAME_CUT_OFF)).all():
            theirs = _the_models_own(predictor, stated.position if high is None else 0)
            if high is None:
                return theirs
            # The score stays that of the second class, as with any `approve`.
            below = (theirs.scale == "probability") - np.asarray(theirs.ends[0])
            return replace(theirs, position=1, ends=(None, below))
    raise UnusableModel(
        f"The model has a cut-off of its own ({_cut_off_words(predictor, own)}), and you state "
        f"another: {stated.words}. Leave yours out to follow the model's predict, or pass the "
        "estimator inside it."
    )


def _favourable_position(classes: list[Any], favourable: Hashable | None) -> int:
    known = Vocabulary(classes)
    if favourable is None:
        if not are_plain(classes):
            raise UnusableModel(
                f"The model's classes are {classes[:12]}. Set favourable to the one that "
                "people want."
            )
        favourable = next(label for label in classes if plain(label) in ("1", "true"))
    position = known.position(favourable)
    if position < 0 and favourable in ("0", "1"):  # typed for the classes False and True
        position = known.position(int(str(favourable)))
    if position < 0:
        raise UnusableModel(
            f"The model has no class {favourable!r}. Set favourable to the class that people "
            f"want. {known.hint(favourable)}"
        )
    return position


def _check_probabilities(end: np.ndarray | None, what: str) -> None:
    if end is not None and (wrong := ~((end > SUREST) & (end < 1 - SUREST))).any():
        raise UnusableModel(
            f"{what}, so it must be more than {SUREST:g} away from 0 and from 1, "
            f"not {end[wrong][0]:g}."
        )


def _cut_off_words(predictor: Predictor, own: CutOff) -> str:
    label = list(predictor.classes or ())[own.position]
    what = "probability" if own.scale == "probability" else "decision value"
    value = f"about {own.value:.2g}" if own.doubt else f"{own.value:g}"
    return f"class {label!r} from a {what} of {value}"


def _end_words(end: np.ndarray) -> str:
    if len(end) and end.min() == end.max():
        return f"{end[0]:,.10g}"
    return "each person's own cut-off"


def _range_words(ends: tuple[np.ndarray | None, np.ndarray | None]) -> str:
    pairs = zip(("at least", "at most"), ends, strict=True)
    return " and ".join(f"{side} {_end_words(end)}" for side, end in pairs if end is not None)
