"""Tell special codes, such as -9 for "no record", from amounts."""

import re

import numpy as np

_MOST_CODES, _FEWEST_AMOUNTS = 5, 3
_OFTEN, _OFTEN_AS_A_SHARE = 5, 0.01
_WIDE_RANGE = 20


def looks_like_a_code(value: float) -> bool:
    """-1 to -9, -99, -998, -7777 and their like."""
    return value % 1 == 0 and bool(re.fullmatch(r"-(9*[0-9]|([0-9])\2{2,})", f"{value:.0f}"))


def codes_among(values: np.ndarray) -> tuple[float, ...]:
    """The negative ones among finite values, if they are few and set apart from the amounts."""
    distinct, counts = np.unique(values, return_counts=True)
    few = int((distinct < 0).sum())
    if not 0 < few <= _MOST_CODES or len(distinct) - few < _FEWEST_AMOUNTS:
        return ()
    often = max(_OFTEN, _OFTEN_AS_A_SHARE * len(values))
    pairs = zip(distinct[:few].tolist(), counts[:few], strict=True)
    if not all(
        looks_like_a_code(code) or (code % 1 == 0 and count >= often) for code, count in pairs
    ):
        return ()
    # -2, -1, 0, 1 is one scale, unless far more rows lie on -1 than on what follows it.
    gap, spacing = distinct[few] - distinct[few - 1], np.diff(distinct[few:]).min()
    is_a_spike = counts[few - 1] > 3 * counts[few : few + 3].max() and counts[few - 1] >= often
    if np.isclose(gap, spacing) and not (is_a_spike and len(distinct) > _WIDE_RANGE):
        return ()
    return tuple(distinct[:few].tolist())
