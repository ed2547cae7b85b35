import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.expressions import arithmetic, comparisons

VALUES = {"a": 6.0, "b": 4.0, "monthly pay (€)": 100.0, "größe": 2.0, "in": 3.0}
NAMES = Vocabulary(VALUES)
TENSORS = {name: torch.tensor(value, dtype=torch.float64) for name, value in VALUES.items()}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a + b * 2 - 1e1", 4),
        ("-A ** 2 / (b - .5E0 * 2)", -12),
        ("`Monthly  pay (€)` / größe + in", 53),
        ("max(a, b, 7) + min(a, b) + abs(-b)", 15),
        ("round(a / 7, 2) + floor(a / b) + ceil(a / b) + round(a / 5)", 4.86),
        ("log(exp(b)) + sqrt(b)", 6),
        ("9 ** 9 ** 9", math.inf),
    ],
)
def test_values(text, value):
    assert arithmetic(text, NAMES, "x")(TENSORS).item() == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "holds"),
    [("a >= 6", [True]), ("a > 6", [False]), ("1 < b <= a < 6", [True, True, False])],
)
def test_comparisons(text, holds):
    assert [check(TENSORS).item() >= 0 for check in comparisons(text, NAMES, "x")] == holds


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("a + größ", "no column 'größ'. Did you mean 'größe'", 4),
        ("a ^ 2", r"A power is written \*\*", 2),
        ("40% * a", "Write 40% as 0.4", 2),
        ("a + monthly pay", "backticks", 12),
        ("a.real", "has no meaning", 2),
        ("b * eval(a)", "no function 'eval'", 4),
        ("__import__('os')", "has no meaning", 11),
        ("1 + min(a)", "min does not take", 4),
        ("a <= b", "only numbers, columns", 0),
    ],
)
def test_an_error_points_at_the_place(text, message, place):
    with pytest.raises(ValueError, match=message) as caught:
        arithmetic(text, NAMES, "x")
    assert str(caught.value).splitlines()[-2:] == [f"    {text}", " " * (4 + place) + "^"]


PIECES = [
    *"ab()+-*/,.<>=!_` 019e[]{}:;'\"\\\n\0#@",
    "**",
    "min(",
    "round(",
    "lambda",
    "if",
    "True",
    "1e999",
]


@settings(max_examples=1500, deadline=None, derandomize=True, database=None)
@given(
    st.text(max_size=20)
    | st.lists(st.sampled_from(PIECES), max_size=9).map("".join)
    | st.builds(lambda piece, n: piece * n + "a", st.sampled_from(PIECES), st.integers(1, 600))
)
def test_any_text_gives_a_number_or_a_clear_error(text):
    for parse in (lambda: [arithmetic(text, NAMES, "x")], lambda: comparisons(text, NAMES, "x")):
        try:
            expressions = parse()
        except ValueError as error:
            assert str(error).startswith("x: ") and len(str(error)) < 1500
        else:
            assert all(one(TENSORS).dtype == torch.float64 for one in expressions)
