"""Follow the user's columns through a model's preprocessing, to learn its form in each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from expect_recourse.user.readers.predictor import Step


@dataclass(frozen=True)
class _Flow:
    """A column between two steps. A list of one stands for any number of columns like it."""

    sources: frozenset[Hashable]
    is_raw: bool = False
    """It is its one source, unchanged."""
    is_bent: bool = False
    is_mixed: bool = False
    """One value may depend on several of the sources."""


@dataclass
class Trace:
    """The output is affine in every number that is not named here, and in any category's levels."""

    bent: dict[Hashable, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Columns that pass alone through some other function, with its known jumps and kinks."""
    obscure: set[Hashable] = field(default_factory=set)
    """Those of them whose function may have others too."""
    coded: dict[Hashable, str] = field(default_factory=dict)
    """Columns that may reach an encoder, which is affine in levels but not in numbers."""
    tangled: dict[Hashable, str] = field(default_factory=dict)
    """Columns that some step may combine with others in any way, and that step's name."""
    levels: dict[Hashable, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """The levels that an encoder knows, for each column that is sure to reach one."""
    has_unknown_steps: bool = False

    def _follow(self, steps: Iterable[Step], flows: list[_Flow]) -> list[_Flow]:
        for step in steps:
            flows = self._branch(step, flows) if step.branches else self._apply(step, flows)
        return flows

    def _branch(self, step: Step, flows: list[_Flow]) -> list[_Flow]:
        outputs = []
        for inputs, steps, width in step.branches:
            own = self._follow(steps, flows if inputs is None else [_at(flows, j) for j in inputs])
            outputs += own if len(own) == width else [_merged(own)] * (width or 1)
        is_laid_out = all(branch.width is not None for branch in step.branches)
        return outputs if is_laid_out else [_merged(outputs)]

    def _apply(self, step: Step, flows: list[_Flow]) -> list[_Flow]:
        by_name = {name: flow for flow in flows if len(flow.sources) == 1 for name in flow.sources}
        if step.names and by_name.keys() >= set(step.names):
            flows = [by_name[name] for name in step.names]
        if step.effect in ("mixes", "unknown"):
            flows = [replace(merged := _merged(flows), is_mixed=len(merged.sources) > 1)]
        self.has_unknown_steps |= step.effect == "unknown"
        for place, known in step.levels.items():
            flow = _at(flows, place)
            for name in () if flow.is_bent else flow.sources:
                self.coded[name] = step.name
                if flow.is_raw:
                    self.levels[name] += known
        if step.effect in ("bends", "unknown"):
            for place, flow in enumerate(flows):
                for name in flow.sources:
                    self.bent[name] += list(step.breaks.get(place, ())) if flow.is_raw else []
                    if step.effect == "unknown" or (step.breaks and not flow.is_raw):
                        self.obscure.add(name)
                    if flow.is_mixed:
                        self.tangled.setdefault(name, step.name)
            flows = [replace(flow, is_bent=True) for flow in flows]
        if step.effect != "copies":
            flows = [replace(flow, is_raw=False) for flow in flows]
        return flows if step.keeps_columns else [_merged(flows)]


def trace(inputs: Sequence[Hashable], *routes: Iterable[Step]) -> Trace:
    """Each route is a run of steps that starts from the inputs."""
    found = Trace()
    for steps in routes:
        found._follow(steps, [_Flow(frozenset([name]), is_raw=True) for name in inputs])
    return found


def _at(flows: list[_Flow], place: int) -> _Flow:
    return flows[place] if place < len(flows) and len(flows) >= -place else _merged(flows)


def _merged(flows: Sequence[_Flow]) -> _Flow:
    sources = frozenset().union(*(flow.sources for flow in flows))
    is_bent, is_mixed = all(f.is_bent for f in flows), any(f.is_mixed for f in flows)
    return _Flow(sources, False, is_bent, is_mixed)
