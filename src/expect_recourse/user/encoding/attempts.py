"""How each person misses a plan, in the core's terms."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.noise import Growth, Noise
from expect_recourse.user.encoding.actions import stated_bounds
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.encoding.formulas import derivation_of

_MOST_CORNER_COLUMNS = 6


def reach(encoder: Encoder, people: People, origins: People) -> tuple[np.ndarray, np.ndarray]:
    """[n, k] each: the reference range, widened to the bounds and to where these people are."""
    ends = (*stated_bounds(encoder, origins), people.numbers, origins.numbers)
    lowest, highest = encoder.each("lowest"), encoder.each("highest")
    for end in (ends[0], *ends[2:]):
        lowest = np.fmin(lowest, end)
    for end in ends[1:]:
        highest = np.fmax(highest, end)
    return lowest, highest


def span(encoder: Encoder, people: People, origins: People) -> tuple[np.ndarray, np.ndarray]:
    """[k] each: the `reach` of them all. For a derived number, what the corners of that give."""
    ends = np.array(reach(encoder, people, origins))
    seen = [encoder.each("lowest")[None], encoder.each("highest")[None], *ends]
    if (derivation := derivation_of(encoder, people)) is not None and len(people):
        places, formula = derivation
        read = [j for j in formula.columns.tolist() if j < encoder.k][:_MOST_CORNER_COLUMNS]
        for sides in product((0, 1), repeat=len(read)):
            points = encoder.points(people)
            points[:, read] = torch.tensor(ends[list(sides), :, read].T / encoder.unit[read]).view(
                len(points), -1
            )
            corner = np.full(people.numbers.shape, np.nan)
            values = formula(points).nan_to_num(*[torch.nan] * 3).numpy()
            corner[:, places] = values * encoder.unit[places]
            seen.append(corner)
    everything = np.vstack(seen)
    return np.fmin.reduce(everything), np.fmax.reduce(everything)


def noise_of(encoder: Encoder, people: People, origins: People) -> Noise:
    """For people who came from `origins`, or who are still there."""

    def tensor(values: np.ndarray, rest: float = 0.0) -> Tensor:
        return torch.from_numpy(encoder.widen(np.broadcast_to(values, people.numbers.shape), rest))

    present, (lowest, highest) = ~np.isnan(people.numbers), reach(encoder, people, origins)
    limits = tensor(np.where(present, lowest, 0)), tensor(np.where(present, highest, 0), 1.0)
    covariance, relative = _covariance(encoder), encoder.each("relative_noise")
    growth, deviations = None, np.sqrt(covariance.diagonal().clip(0))
    if relative.any():
        # A column with no other noise is drawn at the size that a change of one scale has.
        floor = (deviations > 0) | (relative == 0)
        deviations = np.where(floor, deviations, relative * encoder.each("scale"))
        covariance[np.diag_indices(encoder.k)] += ~floor * deviations**2
        slope, unit = relative / np.where(deviations > 0, deviations, 1), encoder.unit
        start = np.where(np.isnan(origins.numbers), np.nan_to_num(people.numbers), origins.numbers)
        growth = Growth(tensor(start), tensor(floor * unit), tensor(slope * unit**2))
    if encoder.features.covariance is None:
        factor = Noise.independent(torch.from_numpy(encoder.widen(deviations))).factor
    else:
        factor = Noise.from_covariance(torch.from_numpy(covariance)).factor
        factor = torch.from_numpy(encoder.widen(factor.numpy()))
    # Someone who has a fraction shows that, for them, the column can have one.
    is_whole = (encoder.each("is_whole") > 0) & (deviations > 0) & ~(origins.numbers % 1 > 0)
    return Noise(factor, limits, tensor(is_whole) if is_whole.any() else None, growth)


def _covariance(encoder: Encoder) -> np.ndarray:
    covariance = np.diag(encoder.each("noise") ** 2)
    if (given := encoder.features.covariance) is not None:
        among = [encoder.names.index(name) for name in given.columns]
        covariance[np.ix_(among, among)] = given.to_numpy()
    return covariance
