"""dice-ml's `random` on a case. `run` starts this same file in the peers' environment."""

import contextlib
import io
import json
import pickle
import tempfile
import time
from pathlib import Path

import pandas as pd
from other_python import ask, serve


def run(case, people: pd.DataFrame, python: Path, sparsify: bool) -> tuple[pd.DataFrame, float]:
    """dice-ml's targets for those who get one, and the seconds that it took once warm.

    `sparsify` is its default last step, which walks each number back to make the plan cheaper.
    """
    rules = case.features.to_frame().to_dict("index")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.pkl").write_bytes(pickle.dumps(case.model))
        case.train.to_csv(folder / "train.csv", index=False)
        people.to_csv(folder / "people.csv", index=False)
        job = {"rules": rules, "threshold": case.threshold, "sparsify": sparsify}
        (folder / "job.json").write_text(json.dumps(job))
        ask(python, __file__, folder)
        targets = pd.read_csv(folder / "targets.csv", index_col=0)
        seconds = float((folder / "seconds").read_text())
    return targets.set_axis(people.index[targets.index.astype(int)]), seconds


def _permitted(rule: dict, value: object) -> list:
    if isinstance(rule.get("levels"), list):
        return sorted({*rule["levels"], value})
    lowest = value if rule["direction"] == "up" else min(rule["min"], value)
    return [lowest, value if rule["direction"] == "down" else max(rule["max"], value)]


def _main(folder: Path) -> None:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    job = json.loads((folder / "job.json").read_text())
    model = pickle.loads((folder / "model.pkl").read_bytes())
    train, people = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "people"))
    data = dice_ml.Data(
        dataframe=train.assign(outcome=model.predict(train)),
        continuous_features=list(train.select_dtypes("number")),
        continuous_features_precision={
            name: 4 if (column % 1).any() else 0
            for name, column in train.select_dtypes("float").items()
        },
        outcome_name="outcome",
    )
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method="random")

    def plan(row: int) -> pd.DataFrame | None:
        # Its ranges hold for a whole call, so one-way rules need a call for each person.
        person = people.iloc[[row]]
        ranges = {
            name: _permitted(rule, person[name].item()) for name, rule in job["rules"].items()
        }
        try:
            found = dice.generate_counterfactuals(
                person,
                total_CFs=1,
                desired_class=1,
                features_to_vary=list(ranges),
                permitted_range=ranges,
                stopping_threshold=job["threshold"],
                posthoc_sparsity_param=0.1 if job["sparsify"] else None,
                posthoc_sparsity_algorithm="binary",  # its advice for wide ranges such as income
                random_seed=row,
            ).cf_examples_list[0]
        except UserConfigValidationException as error:
            if "No counterfactuals found" not in str(error):
                raise
            return None
        target = found.final_cfs_df_sparse if job["sparsify"] else found.final_cfs_df
        return target[list(people)].set_axis([row])

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        plan(0)
        start = time.perf_counter()
        plans = [plan(row) for row in range(len(people))]
        (folder / "seconds").write_text(str(time.perf_counter() - start))
    pd.concat([people.iloc[:0], *plans]).to_csv(folder / "targets.csv")


if __name__ == "__main__":
    serve(_main)
