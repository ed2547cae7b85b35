"""treecf's exact search on a case. `run` starts this same file in the peers' environment."""

import pickle
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from other_python import ask, serve

SECONDS_PER_ROW, SECONDS_IN_ALL = 10.0, 30.0


def run(case, people: pd.DataFrame, python: Path) -> pd.DataFrame:
    """`cost` (infinite without a plan), `is_proved` and `seconds`, for as many rows as it has time.

    It gets the Pipeline's last step, on the columns that the preprocessing makes.
    """
    preprocessing, estimator = case.model[0], case.model[-1]
    names = [name.partition("__")[2] for name in preprocessing.get_feature_names_out()]
    rows = preprocessing.transform(people), people.index.to_numpy(), names
    job = estimator, rows, case.features.to_frame().to_dict("index"), case.threshold
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job.pkl")
        file.write_bytes(pickle.dumps(job))
        ask(python, __file__, file)
        return pd.read_pickle(file)


def _explainer(estimator, person: pd.Series, rules: dict):
    """Bounds and open levels depend on where the person is, so each has an explainer."""
    from treecf import Explainer, Freeze, OneHot, Range

    place = {name: f"f{number}" for number, name in enumerate(person.index)}
    constraints, scales, policy, free = [], np.ones(len(person)), {}, set()
    for name, rule in rules.items():
        if isinstance(rule.get("levels"), list):
            ranges = {
                column: (0, max(value, column.removeprefix(f"{name}_") in rule["levels"]))
                for column, value in person.items()
                if column.startswith(f"{name}_")
            }
            constraints.append(OneHot(tuple(map(place.get, ranges))))
            scale, is_whole = 2, True  # a new level moves two columns
        else:
            own = person[name]
            low = own if rule["direction"] == "up" else min(rule["min"], own)
            ranges = {name: (low, own if rule["direction"] == "down" else max(rule["max"], own))}
            scale, is_whole = rule["scale"], rule["whole"]
        for column, ends in ranges.items():
            constraints.append(Range(place[column], *map(float, ends)))
            scales[person.index.get_loc(column)] = scale
            policy |= {place[column]: "integer"} if is_whole else {}
            free.add(column)
    constraints += [Freeze(place[column]) for column in person.index if column not in free]
    return Explainer(estimator, normalizers=scales, constraints=constraints, value_policy=policy)


def _main(file: Path) -> None:
    from treecf import Counterfactual, Target
    from treecf.ir.parsers import parse_model

    estimator, rows, rules, threshold = pickle.loads(file.read_bytes())
    rows = pd.DataFrame(*rows)
    parsed, results = parse_model(estimator), {}
    parsed = type(parsed)(
        **vars(parsed) | {"feature_names": tuple(f"f{j}" for j in range(rows.shape[1]))}
    )
    is_forest = hasattr(estimator, "estimators_")
    target = (Target.raw if is_forest else Target.probability)(op=">=", value=threshold + 1e-12)
    # Its warm start is a genetic search, which only slows these cases down.
    settings = {"backend": "exact", "warm_start": False, "node_budget": 10**9}
    for label, person in rows.iterrows():
        explainer = _explainer(parsed, person, rules)
        explainer.explain(person.to_numpy(), target, time_budget_s=1e-3, **settings)  # its caches
        start = time.perf_counter()
        found = explainer.explain(
            person.to_numpy(), target, time_budget_s=SECONDS_PER_ROW, **settings
        )
        seconds = time.perf_counter() - start
        cost = found.distance if isinstance(found, Counterfactual) else np.inf
        results[label] = cost, found.proof in ("optimal", "certified"), seconds
        if sum(result[2] for result in results.values()) > SECONDS_IN_ALL:
            break
    pd.DataFrame.from_dict(results, "index", columns=["cost", "is_proved", "seconds"]).to_pickle(
        file
    )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # of each search that runs out of time
        serve(_main)
