"""Trees and scorecards: are the proofs right and quick, and how good are the plans under noise?

Without noise, `advise` stands beside treecf, or HiGHS for a scorecard. With noise, each of five
seeds stands beside the best of them all and of brute force.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import proofs_treecf
import torch
from advice_cases import RULES, Case, build, milliseconds
from advice_quality import bounds, brute_force, rules_of
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.special import logit

MODELS, SEEDS = ("xgboost", "lightgbm", "forest", "scorecard"), range(5)
# treecf clears a split by a little more than it must.
AGREEMENT = 1e-4


def highs_cost(case: Case, person: pd.Series) -> float:
    """A scorecard's optimum: at most one move for each column, to the near end of a bin."""
    numbers, levels = rules_of(case.features)
    binner, moves = case.model[0].transformers_[0][1], []
    for name, rule in numbers.iterrows():
        edges = binner.bin_edges_[list(binner.feature_names_in_).index(name)][1:-1]
        ends = (
            np.r_[np.ceil(edges), np.ceil(edges) - 1]
            if rule["whole"]
            else np.r_[edges, edges - 1e-7]
        )
        low, high = bounds(rule, person[name])
        inside = (end for end in ends if low <= end <= high)
        moves += [(name, end, abs(end - person[name]) / rule["scale"]) for end in inside]
    moves += [(name, level, 1) for name, allowed in levels.items() for level in allowed]
    table = pd.DataFrame([person.to_dict(), *({**person, name: to} for name, to, _ in moves)])
    own, *scores = case.model.decision_function(table)
    names, _, costs = map(np.array, zip(*moves, strict=True))
    constraints = [
        LinearConstraint(names == np.unique(names)[:, None], ub=1),
        LinearConstraint(1e3 * (scores - own), lb=1e3 * (logit(case.threshold) - own)),
    ]
    options = {"mip_rel_gap": 0}
    solved = milp(
        costs, integrality=1, bounds=Bounds(0, 1), constraints=constraints, options=options
    )
    return solved.fun if solved.success else np.inf


def timed(case: Case, people: pd.DataFrame, **settings: object) -> tuple[pd.DataFrame, float]:
    return milliseconds(lambda: case.advise(people, **settings).summary, len(people))


def without_noise(case: Case, people: pd.DataFrame, peers: Path | None) -> dict[str, float]:
    case.advise(people.head(1))
    ours, taken = timed(case, people)
    numbers, cost = rules_of(case.features)[0], ours["cost"].fillna(np.inf)
    # A column without a step ends on a round number, which the bound does not have to.
    rounding = (numbers["step"] / numbers["scale"])[~numbers["whole"].astype(bool)].sum()
    is_proved = cost <= ours["cost_bound"] + rounding + 1e-9
    row = {"rows": len(people), "proved": is_proved.mean(), "ms": taken}
    row["impossible"] = (ours["status"] == "infeasible").sum()
    if case.name == "scorecard":
        theirs = people.apply(lambda person: highs_cost(case, person), axis=1)
        theirs = theirs.to_frame("cost").assign(is_proved=True)
    elif peers:
        theirs = proofs_treecf.run(case, people.head(100), peers)
        same = people.loc[theirs.index]
        alone = [timed(case, same.iloc[[place]])[1] for place in range(min(20, len(same)))]
        row |= {
            "peer_ms": 1e3 * theirs["seconds"].mean(),
            "ms_on_its_rows": timed(case, same)[1],
            "peer_ms_on_20": 1e3 * theirs["seconds"].head(20).mean(),
            "ms_alone_on_20": np.mean(alone),
        }
    else:
        return row
    bound, both = ours["cost_bound"][theirs.index], theirs["is_proved"] & is_proved[theirs.index]
    return row | {
        "peer_rows": len(theirs),
        "peer_proved": theirs["is_proved"].sum(),
        "proofs_that_differ": (both & ~np.isclose(bound, theirs["cost"], 0, AGREEMENT)).sum(),
        "bounds_above_a_plan": (bound > theirs["cost"] + AGREEMENT).sum(),
    }


def with_noise(case: Case, people: pd.DataFrame) -> dict[str, float]:
    runs, taken = zip(*(timed(case, people, seed=seed) for seed in SEEDS), strict=True)
    costs, random = np.array([run["cost"] for run in runs]), np.random.default_rng(1)
    brute = people.apply(lambda person: brute_force(case, person, random), axis=1).to_numpy()
    best = np.broadcast_to(np.fmin.reduce([*costs, brute]), costs.shape)
    found, is_known = ~np.isnan(costs), ~np.isnan(best)
    return {
        "noisy_rows": len(people),
        "noisy_ms": np.median(taken),
        "plans": found.sum(),
        "cost_over_best": costs[found].sum() / best[found].sum(),
        "over_by_a_quarter": (costs > 1.25 * best).sum(),
        "worst": np.nanmax(costs / best),
        "missed": (is_known & ~found).sum(),
        "false_proofs": sum((run["cost_bound"] > best[0] + 1e-9).sum() for run in runs),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--peers", type=Path, help="a Python that has treecf")
    parser.add_argument("--datasets", nargs="+", default=list(RULES))
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--noisy-rows", type=int, default=60)
    options = parser.parse_args()
    torch.set_num_threads(1)  # as treecf's search has
    rows = []
    for dataset, model in itertools.product(options.datasets, MODELS):
        case = build(dataset, model, options.raw)
        rows.append({"dataset": dataset, "model": model})
        rows[-1] |= without_noise(
            case.without_noise(), case.refused.head(options.rows), options.peers
        )
        if options.noisy_rows:
            rows[-1] |= with_noise(case, case.refused.head(options.noisy_rows))
        print(pd.Series(rows[-1]).to_string(), end="\n\n", flush=True)
    pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.4g")
