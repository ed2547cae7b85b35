"""Are the plans of `advise` allowed, approved, safe and cheap? One CSV row for each case.

The checks here use only the Pipeline, numpy and the rules' numbers, and none of the library's
search, translation or evaluation. dice-ml's plans are scored by `audit`.
"""

import argparse
import functools
import itertools
from pathlib import Path

import advice_dice
import numpy as np
import pandas as pd
from advice_cases import DATASETS, MODELS, RATE, Case, build

from expect_recourse import Features

DRAWS = 10_000
CANDIDATES = 8_192
DICE_ROWS = 60
# Brute force sifts candidates on few draws, and accepts one on many: (draws, highest rate).
SIEVES = ((16, 0.35), (256, RATE + 0.03), (DRAWS, RATE))


@functools.cache
def rules_of(features: Features) -> tuple[pd.DataFrame, dict[str, list]]:
    """The rules of the numbers, and the allowed levels of the categories."""
    rules = features.to_frame()
    levels = rules["levels"].dropna().to_dict() if "levels" in rules else {}
    return rules.drop(index=list(levels)), levels


def bounds(rule: pd.Series, value: float) -> tuple[float, float]:
    lowest = value if rule["direction"] == "up" else min(rule["min"], value)
    return lowest, value if rule["direction"] == "down" else max(rule["max"], value)


def obeys(case: Case, person: pd.Series, target: pd.Series) -> bool:
    numbers, levels = rules_of(case.features)
    for name, value in target.items():
        if name in numbers.index:
            lowest, highest = bounds(numbers.loc[name], person[name])
            steps = value / numbers.loc[name, "step"]
            is_round = abs(steps - round(steps)) < 1e-6 or value == person[name]
            if not (lowest <= value <= highest and is_round):
                return False
        elif value != person[name] and value not in levels.get(name, ()):
            return False
    return True


def costs(case: Case, person: pd.Series, targets: pd.DataFrame) -> pd.Series:
    numbers, levels = rules_of(case.features)
    parts = [abs(targets[name] - person[name]) / scale for name, scale in numbers["scale"].items()]
    return sum(parts + [targets[name] != person[name] for name in levels])


def simulate(
    case: Case,
    people: pd.Series | pd.DataFrame,
    targets: pd.DataFrame,
    draws: int,
    random: np.random.Generator,
) -> np.ndarray:
    """The share of noisy attempts that the Pipeline refuses, at targets for one person or each."""
    attempts = targets.iloc[np.arange(len(targets)).repeat(draws)].copy()
    for name, rule in rules_of(case.features)[0].iterrows():
        ends = [case.train[name].min(), case.train[name].max(), rule["min"], rule["max"]]
        noisy = attempts[name] + random.normal(0, rule["noise"], len(attempts))
        noisy = noisy.round() if rule["whole"] else noisy
        own = np.broadcast_to(people[name], len(targets)).repeat(draws)
        attempts[name] = np.clip(noisy.to_numpy(), own.clip(max=min(ends)), own.clip(min=max(ends)))
    return (case.scores(attempts) <= case.threshold).reshape(-1, draws).mean(1)


def candidates(case: Case, person: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """Random allowed targets: sparse and dense, near and far, and often at a bound."""
    numbers, levels = rules_of(case.features)
    table = pd.DataFrame([person]).astype(case.train.dtypes).iloc[[0] * CANDIDATES]
    table, density = table.reset_index(drop=True), random.uniform(0.2, 1, CANDIDATES)
    for name, rule in numbers.iterrows():
        room = random.choice(np.subtract(bounds(rule, person[name]), person[name]), CANDIDATES)
        room = room if pd.isna(rule["direction"]) else room[np.abs(room).argmax()]
        share = (random.uniform(0, 1.1, CANDIDATES) ** random.choice([1, 3], CANDIDATES)).clip(0, 1)
        change = np.trunc(room * share / rule["step"]) * rule["step"]
        table[name] = person[name] + change * (random.random(CANDIDATES) < density)
    for name, allowed in levels.items():
        moves = random.random(CANDIDATES) < density / 2
        table[name] = np.where(moves, random.choice(allowed, CANDIDATES), person[name])
    return table.drop_duplicates()


def brute_force(case: Case, person: pd.Series, random: np.random.Generator) -> float:
    """The lowest cost of a candidate that is approved and meets the rate, or NaN."""
    table = candidates(case, person, random)
    table = table[case.scores(table) > case.threshold] if len(table) else table
    cost = costs(case, person, table).sort_values()

    def first_safe(labels: pd.Index, sieve: int) -> float:
        if sieve == len(SIEVES):
            return cost[labels[0]]
        draws, highest = SIEVES[sieve]
        size = max(1, 4096 // draws)
        for start in range(0, len(labels), size):
            some = labels[start : start + size]
            passed = some[simulate(case, person, table.loc[some], draws, random) <= highest]
            if len(passed) and not np.isnan(found := first_safe(passed, sieve + 1)):
                return found
        return np.nan

    return first_safe(cost.index, 0)


def measure(case: Case, count: int, peers: Path | None) -> dict[str, object]:
    people, random = case.refused.head(count), np.random.default_rng(1)
    advice = case.advise(people)
    found, cost = advice.summary["status"] == "found", advice.summary["cost"]
    pairs = [(people.loc[label], advice.targets.loc[[label]]) for label in people.index[found]]
    rates = np.concatenate([simulate(case, *pair, DRAWS, random) for pair in pairs])
    brute = people.apply(lambda person: brute_force(case, person, random), axis=1)
    possible = brute.notna()
    row = {
        "dataset": case.dataset,
        "model": case.name,
        "applicants": len(people),
        "found": found.sum(),
        "obey_rules": np.mean([obeys(case, person, target.iloc[0]) for person, target in pairs]),
        "approved": (case.scores(advice.targets[found]) > case.threshold).mean(),
        "meet_target": (rates <= RATE + 3 * (RATE * (1 - RATE) / DRAWS) ** 0.5).mean(),
        "mean_rate": rates.mean(),
        "mean_cost": cost.mean(),
        "brute_force_found": possible.sum(),
        "found_of_brute_force": found[possible].mean(),
        "false_infeasible": (advice.summary["status"][possible] == "infeasible").sum(),
        "cost_over_brute_force": cost[found & possible].mean() / brute[found].mean(),
    }
    if peers:
        some = people.head(DICE_ROWS)
        dice = case.audit(some, advice_dice.run(case, some, peers, sparsify=True)[0])
        both = dice.index[dice["valid"] & (found & possible)[dice.index]]
        theirs = dice["cost"][both].mean()
        noiseless = case.without_noise().advise(some).summary["cost"]
        row |= {
            "dice_applicants": len(some),
            "dice_found": len(dice),
            "dice_approved": dice["valid"].mean(),
            "dice_violations": dice["violations"].mean(),
            "dice_mean_rate": dice["invalidation"].mean(),
            "dice_meet_target": (dice["invalidation"] <= RATE).mean(),
            "compared": len(both),
            "cost_over_dice": cost[both].mean() / theirs,
            "brute_force_over_dice": brute[both].mean() / theirs,
            "noiseless_over_dice": noiseless[both].mean() / theirs,
        }
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--peers", type=Path, help="a Python that has dice-ml")
    parser.add_argument("--applicants", type=int, default=200)
    options = parser.parse_args()
    rows = []
    for dataset, model in itertools.product(DATASETS, MODELS):
        rows.append(measure(build(dataset, model, options.raw), options.applicants, options.peers))
        print(pd.Series(rows[-1]).to_string(), end="\n\n", flush=True)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.4g")
