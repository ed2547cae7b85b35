"""Turn a function of one column into a piecewise cubic, by calling it.

Every piece is checked against the function, and split until it fits. A jump is so pinned down to
two neighbouring floating-point numbers, and a value on it falls on the function's own side.
"""

from collections.abc import Callable

import numpy as np
import torch

from expect_recourse.core.additive import Curve
from expect_recourse.user.readers.predictor import Unreadable

# Both are shares of the function's range.
_TOLERANCE, _CODE_TOLERANCE = 1e-8, 1e-7
_MOST_CODES = 10_000
# Floats are so dense around zero that a jump there is not pursued further than this.
_TINY = 1e-290
_FIRST_PIECES, _MOST_PIECES, _SPLITS, _MOST_ROUNDS = 32, 50_000, 8, 40
_FITTED, _CHECKED = np.array([0, 0.25, 0.75, 1]), np.array([0.1, 0.5, 0.9])
_FIT = np.linalg.inv(np.vander(_FITTED, increasing=True))
_POWERS = np.vander(_CHECKED, 4, increasing=True)


Function = Callable[[np.ndarray], np.ndarray]


def tabulated(
    function: Function, column: int, low: float, high: float, breaks: np.ndarray, codes: np.ndarray
) -> Curve:
    """Each of the `breaks` gets a piece to itself, since a special code has a value of its own.

    So does each of the `codes` at which the function turns out to leave the curve.
    """
    curve = Curve(column, *_pieces(function, low, high, breaks))
    if not len(codes):
        return curve
    values = function(codes)
    misfit = np.abs(curve(torch.tensor(codes[None]))[0].numpy() - values)
    special = codes[~(misfit <= _CODE_TOLERANCE * np.ptp(curve.coefficients[:, 0]))]
    return (
        Curve(column, *_pieces(function, low, high, np.r_[breaks, special]))
        if len(special)
        else curve
    )


def likely_codes(low: float, high: float) -> np.ndarray:
    """Every whole number in a short range. In a long one, the round ones and those just below."""
    if high - low < _MOST_CODES:
        return np.arange(np.ceil(low), high)
    step = 10 ** np.ceil(np.log10(2 * (high - low) / _MOST_CODES))
    round_ones = np.arange(np.ceil(low / step), high / step) * step
    return np.r_[round_ones, round_ones[1:] - 1]


def _pieces(
    function: Function, low: float, high: float, breaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points = np.r_[breaks, -_TINY, 0, _TINY, low, high]
    points = points[(low <= points) & (points <= high)]
    knots = np.unique(
        [*points, *np.nextafter(points, np.inf), *np.linspace(low, high, _FIRST_PIECES)]
    )
    starts = knots[:-1]
    stops, done, size = knots[1:], [], 0.0
    for _ in range(_MOST_ROUNDS):
        lasts = np.nextafter(stops, -np.inf)
        places = starts[:, None] + (stops - starts)[:, None] * np.r_[_FITTED, _CHECKED]
        distinct, positions = np.unique(places.clip(max=lasts[:, None]), return_inverse=True)
        values = function(distinct)[positions].reshape(places.shape)
        if not np.isfinite(values).all():
            raise Unreadable("it is not a finite number over the column's whole range")
        size = size or np.ptp(values)
        rises = values - values[:, :1]
        coefficients = rises[:, :4] @ _FIT.T
        # On a steady climb, no fit beats what the function moves between neighbouring floats.
        is_steady = (np.diff(np.sort(values), axis=1) > 0).all(1)
        grain = is_steady * np.abs(rises[:, 3] * np.spacing(stops)) / (stops - starts)
        misfit = np.abs(coefficients @ _POWERS.T - rises[:, 4:]).max(1)
        fits = misfit <= _TOLERANCE * size + 4 * grain
        fits |= (starts >= -_TINY) & (stops <= _TINY)
        coefficients[:, 0] = values[:, 0]
        done.append(np.c_[starts, coefficients][fits])
        if fits.all():
            return _joined(np.concatenate(done), knots[-1])
        if (~fits).sum() * _SPLITS > _MOST_PIECES:
            break
        cuts = np.linspace(starts[~fits], stops[~fits], _SPLITS + 1, axis=1)
        starts, stops = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        starts, stops = starts[starts < stops], stops[starts < stops]
    raise Unreadable("it is too rough")


def _joined(pieces: np.ndarray, end: float) -> tuple[np.ndarray, np.ndarray]:
    """In order, and with each run of equal constants as one piece."""
    pieces = pieces[pieces[:, 0].argsort()]
    is_flat = np.count_nonzero(pieces[:, 2:], axis=1) == 0
    continues = is_flat[1:] & is_flat[:-1] & (pieces[1:, 1] == pieces[:-1, 1])
    pieces = pieces[np.r_[True, ~continues]]
    return np.r_[pieces[:, 0], end], np.ascontiguousarray(pieces[:, 1:])
