import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from expect_recourse.core.kernels.selection import nearest_to_zero, quantiles


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 700), st.sampled_from([0, 1, 9]), st.booleans())
def test_quantiles_and_their_neighbours_are_those_that_sorting_gives(seed, size, digits, is_sorted):
    random = np.random.default_rng(seed)
    values = random.normal(size=(3, size)).round(digits)
    values, shares = np.sort(values) if is_sorted else values, random.random((3, 4)).round(1)
    before, ranks = values.copy(), (shares * size).astype(int).clip(max=size - 1)
    found = quantiles(values, shares)
    assert (found == np.take_along_axis(np.sort(values), ranks, 1)).all()
    among = int(random.integers(size)) + 1
    count = int(random.integers(among)) + 1
    closest = np.abs(values[:, :among] - found[:, :1]).argsort(stable=True)[:, :count]
    assert (nearest_to_zero(values[:, :among] - found[:, :1], count) == np.sort(closest)).all()
    assert (values == before).all()
