"""Which methods run at which settings. A study's name is a folder under results/runs/."""

from dataclasses import dataclass, field, replace
from itertools import product

from expect_recourse.paper.config import Actions, Config, Sweep


@dataclass(frozen=True)
class Study:
    methods: list[str]
    seeds: list[int]
    points: list[dict[str, float]]
    """Each is a max_invalidation and the variance that the plans are made for."""
    further_variances: list[float] = field(default_factory=list)
    """The plans are also scored under these."""
    action_sets: dict[str, Actions] | None = None
    """The published protocol's sets, in which a method is free unless it is named."""

    def actions(self, method: str) -> Actions:
        return "actionable" if self.action_sets is None else self.action_sets.get(method, "free")


def studies(config: Config) -> dict[str, Study]:
    def sweep(grid: Sweep) -> Study:
        pairs = product(grid.variances, grid.rates)
        points = [{"max_invalidation": rate, "variance": variance} for variance, rate in pairs]
        return Study(grid.methods, [config.seed], points)

    def over_seeds(study: Study) -> Study:
        methods = list(dict.fromkeys(study.methods + config.extended.further_methods))
        return replace(study, methods=methods, seeds=config.extended.seeds, further_variances=[])

    actionable = Study(config.actionable.methods, [config.seed], [config.recourse.model_dump()])
    published = replace(
        actionable,
        methods=config.published.methods,
        further_variances=config.evaluation.variances,
        action_sets=config.published.action_sets,
    )
    return {
        "published": published,
        "actionable": actionable,
        "tradeoff": sweep(config.tradeoff),
        "published_seeds": over_seeds(published),
        "actionable_seeds": over_seeds(actionable),
        "sweep": sweep(config.extended.sweep),
    }
