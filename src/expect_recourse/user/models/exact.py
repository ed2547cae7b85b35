"""A model's parts, with its preprocessing and its approval folded in, as one of the core's."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.additive import Additive, Curve
from expect_recourse.core.model import Model, Structure
from expect_recourse.core.model_set import ModelSet
from expect_recourse.core.network import Network
from expect_recourse.core.trees import Ensemble, Trees
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.models.affine import Prober
from expect_recourse.user.models.curves import likely_codes, tabulated
from expect_recourse.user.models.lender import Lender
from expect_recourse.user.models.ties import offsets_of_numbers, with_ties_settled
from expect_recourse.user.models.tracing import trace
from expect_recourse.user.models.translation import Translation, bent_too_early, check_separable
from expect_recourse.user.readers.links import SHARES
from expect_recourse.user.readers.predictor import SAME, Part, Unreadable

# A cut-off on a raw score is sought this far from zero, to so many bits, on grids of this size.
_WIDEST_SCORE, _BITS, _GRID_POINTS = 2.0**20, 70, 2**10


class ExactTranslation(Translation):
    def __init__(
        self,
        lender: Lender,
        encoder: Encoder,
        person: People,
        span: Callable[[], tuple[np.ndarray, np.ndarray]],
        known: Translation | None = None,
    ) -> None:
        """`person` is any whom the model scores. Curves cover the `span` of each number."""
        super().__init__(lender, encoder)
        predictor, approval = lender.predictor, lender.approval
        link = predictor.outputs[approval.scale].link
        if not predictor.is_exact or link is None:
            raise Unreadable(
                predictor.why or f"its {approval.scale} does not follow from its scores"
            )
        check_separable(lender.trace, encoder)
        self.link, self.parts = link, predictor.parts
        if link is SAME and not approval.classes_compete:  # the other classes play no part
            (part,) = self.parts
            self.parts = (part._replace(scores=(part.scores[approval.position],)),)
            self.approval = replace(approval, position=1)
        inputs = list(lender.inputs.names.values())
        traces = (trace(inputs, (*predictor.steps, *part.steps)) for part in self.parts)
        self.probers = [
            Prober(lender, encoder, frozenset(own.bent).intersection(encoder.names))
            for own in traces
        ]
        self.span = cache(span)
        self.curves: list[list[tuple[Curve, ...]]]
        self._last: dict[Hashable, tuple[bytes, Any]] = {}
        if isinstance(known, ExactTranslation) and self._is_like(known):
            self.curves, self._last = known.curves, known._last
        else:
            self.curves = [
                [tuple(self._curves(part, prober, score, person)) for score in part.scores]
                for part, prober in zip(self.parts, self.probers, strict=True)
            ]
        first = self.parts[0].scores[0]
        self.kind = "trees" if isinstance(first, Ensemble) else first.kind
        self.kind = "additive" if self.curves[0][0] else self.kind

    def _is_like(self, other: Self) -> bool:
        """Its curves are the very ones that these people would get."""
        has_curves = any(map(any, other.curves))
        return self.encoder.numbers == other.encoder.numbers and (
            not has_curves or np.array_equal(self.span(), other.span())
        )

    def _remembered(self, what: Hashable, given: np.ndarray, work: Callable[[], Any]) -> Any:
        """The next people mostly give the same as the last."""
        last = self._last.get(what)
        if last is None or last[0] != given.tobytes():
            self._last[what] = last = given.tobytes(), work()
        return last[1]

    def _curves(
        self, part: Part, prober: Prober, score: Network | Ensemble, person: People
    ) -> Iterator[Curve]:
        traced = self.lender.trace
        for place, name in enumerate(self.encoder.names):
            if name not in prober.bent:
                continue
            if not (isinstance(score, Network) and score.is_linear):
                raise bent_too_early(name)
            rise = partial(prober.rise, person, place, part.steps, score.weights[0][:, 0].numpy())
            unit, (low, high) = (
                self.encoder.unit[place],
                (end[place] / self.encoder.unit[place] for end in self.span()),
            )
            if not np.isfinite([low, high]).all():
                raise Unreadable(f"{name!r} passes through a curve, and has no bounds")
            breaks = np.array(traced.bent[name], float) / unit
            codes = (
                likely_codes(low * unit, high * unit) / unit
                if name in traced.obscure
                else breaks[:0]
            )
            try:
                yield tabulated(rise, place, low, high, breaks, codes)
            except Unreadable as error:
                raise Unreadable(f"its score in {name!r} is no curve: {error}") from error

    def _members(self, people: People) -> list[Structure]:
        maps: dict[int, tuple[Tensor, Any]] = {}
        for bent in {prober.bent for prober in self.probers}:  # one call serves all that are alike
            places = [place for place, prober in enumerate(self.probers) if prober.bent == bent]
            routes = [self.parts[place].steps for place in places]
            maps |= dict(zip(places, self.probers[places[0]].maps(people, routes), strict=True))
        members: list[Structure] = []
        for place, part in enumerate(self.parts):
            for score, curves in zip(part.scores, self.curves[place], strict=True):
                member = score.behind(*maps[place])
                if curves and isinstance(member, Network):
                    members.append(_additive(member, curves, people))
                elif isinstance(member, Trees):
                    offsets = offsets_of_numbers(member, people)
                    settle = partial(
                        with_ties_settled, member, offsets, self.probers[place], part.steps, people
                    )
                    given = np.r_[offsets, member.ties, member.slopes.flatten()]
                    ensemble = self._remembered(len(members), given, settle)
                    members.append(replace(member, ensemble=ensemble))
                else:
                    members.append(member)
        return members

    def in_log_odds(self, people: People) -> ModelSet:
        def margin(scores: Tensor, cuts: Tensor) -> Tensor:
            return self.approval.margin(self.link.function(scores), cuts)

        cuts = self.approval.cuts(people.cells.rows)
        return ModelSet(tuple(self._members(people)), margin, cuts, self.link.is_smooth)

    def forms(self, people: People) -> tuple[Model, Model]:
        def score(scores: Tensor, _: Tensor) -> Tensor:
            return self.approval.score_of_logits(self.link.function(scores))

        whole = self.in_log_odds(people)
        scored, (member, *others) = replace(whole, combine=score), whole.members
        is_one_sided = sum(end is not None for end in self.approval.ends) == 1
        if others or not is_one_sided:
            return whole, scored
        # One score and a monotone link: approval is a cut-off on that score, whose form survives.
        scale, shift = self._raw_cut_off(whole)
        if self.link is SHARES and not member.differentiable:  # the search does better in log-odds
            return replace(whole, direction=int(scale), cut_off=-shift), scored
        if isinstance(member, Network):
            member = replace(member, samples_in_float32=True)
        return member.rescaled(scale, shift), scored

    def _direction(self, whole: ModelSet) -> int:
        """1 if a higher score is better, and otherwise -1."""
        ends = whole.constants.new_tensor([[-_WIDEST_SCORE], [_WIDEST_SCORE]])
        return 1 if whole.combine(ends, whole.constants.new_zeros(1, 2)).diff() > 0 else -1

    def _raw_cut_off(self, whole: ModelSet) -> tuple[float, Tensor]:
        """The scale and shifts [n] that make the score positive exactly where it is approved."""
        side = self._direction(whole)
        if self.link is SAME:
            at_zero = whole.combine(torch.zeros_like(whole.constants[:, :1]), whole.constants)
            return side / self.approval.unit, at_zero
        cuts, people = whole.constants.unique(dim=0, return_inverse=True)
        bisect = partial(self._last_refused, whole, side, cuts)
        return side, -self._remembered("cut-off", cuts.numpy(), bisect)[people, 0]

    def _last_refused(self, whole: ModelSet, side: int, cuts: Tensor) -> Tensor:
        bits = max(1, (_GRID_POINTS // len(cuts)).bit_length() - 1)
        low, width = cuts.new_full((len(cuts), 1), -_WIDEST_SCORE), 2 * _WIDEST_SCORE
        for _ in range(-(-_BITS // bits)):
            width /= 2**bits
            grid = low + width * torch.arange(1, 2**bits + 1).to(low)
            refused = whole.combine(side * grid[..., None], cuts[:, None]) <= 0
            low = low + width * refused.sum(1, keepdim=True)
        return low


def _additive(linear: Network, curves: tuple[Curve, ...], people: People) -> Additive:
    """An empty cell stands at zero in the core, and its whole effect is in the offset already."""
    zeros = torch.zeros(len(people), 1, dtype=torch.float64)
    empty = torch.tensor(np.isnan(people.numbers))
    spare = sum((curve(zeros)[:, 0] * empty[:, curve.column] for curve in curves), zeros[:, 0])
    return Additive(linear.rescaled(1, -spare), curves)
