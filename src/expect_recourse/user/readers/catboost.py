"""CatBoost's estimators and .cbm files.

CatBoost also splits on target statistics (CTRs) of categories, combined with earlier splits.
Each combination of categories becomes one input here, and such a split one on its levels.
"""

import json
import tempfile
from dataclasses import replace
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.core.trees import Ensemble, Split, Tree
from expect_recourse.user.readers.base import FileOptions, Reader, class_name
from expect_recourse.user.readers.estimators import interface
from expect_recourse.user.readers.predictor import (
    CutOff,
    Part,
    Predictor,
    Step,
    Table,
    Unreadable,
)
from expect_recourse.user.readers.request import Request, summary

_CLASS_LOSSES = ("Logloss", "CrossEntropy", "MultiClass")
_NUMBER_LOSSES = ("RMSE", "MAE", "Quantile", "Huber", "MAPE")
_MOST_COMBINED_LEVELS = 2**26
_HASH_FACTOR = np.uint64(0x4906BA494954CB65)


class CatBoostReader(Reader):
    suffixes = (".cbm",)

    def read(self, model: Any, request: Request) -> Predictor | None:
        if not (name := class_name(model, "catboost")).startswith("CatBoost"):
            return None
        if not model.is_fitted():
            raise ValueError(f"This {name} is not fitted yet.")
        if name == "CatBoost":
            model = _as_estimator(model)
        names, coded = model.feature_names_, model.get_cat_feature_indices()
        names = None if names == [str(place) for place in range(len(names))] else names
        predictor = replace(interface(model), inputs=names, takes_arrays=names is None)
        if len(predictor.classes or ()) == 2 and (cut := model.get_probability_threshold()) != 0.5:
            predictor = replace(predictor, cut_off=CutOff("probability", 1, cut, False))
        if coded:
            text, levels = partial(_as_text, coded), dict.fromkeys(coded, ())
            step = Step("its categories", text, "copies", True, levels=levels, is_ours=True)
            predictor = replace(predictor, steps=(step,))
        return predictor.with_parts(lambda: [_Reading(model, request, predictor).part()])

    def load(self, path: Path, options: FileOptions) -> Any:
        import catboost

        return catboost.CatBoost().load_model(str(path))


def _loss(model: Any) -> str:
    return str(model.get_all_params()["loss_function"]).partition(":")[0]


def _as_estimator(model: Any) -> Any:
    import catboost

    return (catboost.to_classifier if len(model.classes_) else catboost.to_regressor)(model)


def _as_text(coded: list[int], table: Table) -> pd.DataFrame:
    """CatBoost reads a whole number as its text and True as 1, and refuses any float."""
    table = pd.DataFrame(table).copy(deep=False)
    for name in table.columns[coded]:
        codes, seen = pd.factorize(table[name])
        if (codes < 0).any():
            raise ValueError(f"CatBoost takes no empty cell in {name}.")
        whole = (int(v) if isinstance(v, float | bool) and v % 1 == 0 else v for v in seen.tolist())
        codes_of_text, text = pd.factorize(np.array([str(v) for v in whole], dtype=object))
        table[name] = pd.Categorical.from_codes(codes_of_text[codes], pd.Index(text))
    return table


class _Reading:
    def __init__(self, model: Any, request: Request, predictor: Predictor) -> None:
        if _loss(model) not in _CLASS_LOSSES + _NUMBER_LOSSES:
            raise Unreadable(f"its loss {_loss(model)} is unusual")
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise Unreadable("it has text or embedding features")
        self.coded = model.get_cat_feature_indices()
        self.levels, pool = self._levels(request, predictor) if self.coded else ([], None)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(path := f"{folder}/model.json", format="json", pool=pool)
            self.dump = json.loads(Path(path).read_bytes())
        info = self.dump["features_info"]
        self.numbers = info.get("float_features") or []
        hashes = {entry["value"]: entry["hash"] for entry in info.get("cat_features_hash", ())}
        self.hashes = [_signed([hashes[level] for level in own]) for own in self.levels]
        # Splits are numbered: borders of numbers, then one-hot values, then borders of CTRs.
        self.first_ctr = sum(len(number["borders"] or ()) for number in self.numbers) + sum(
            len(category.get("values", ())) for category in info.get("categorical_features", ())
        )
        self.ctrs = [ctr for ctr in info.get("ctrs", ()) for _ in ctr["borders"]]
        self.combinations: dict[tuple[int, ...], int] = {}
        self.size = 0
        self._test = cache(self._ctr_test)
        self._statistic = cache(self._ctr_values)

    def _levels(self, request: Request, predictor: Predictor) -> tuple[list[pd.Index], Any]:
        """The levels that can occur, and a Pool of them, from which CatBoost gives their hashes."""
        import catboost

        try:
            table = pd.DataFrame(request.every_value(predictor.inputs, predictor.takes_arrays))
            table = _as_text(self.coded, table.ffill().bfill())
            levels = [table.iloc[:, place].cat.categories for place in self.coded]
            table = table.astype(dict.fromkeys(table.columns[self.coded], object))
            return levels, catboost.Pool(table, cat_features=self.coded)
        except Exception as error:  # a step before it may refuse some applicant's cell
            raise Unreadable(f"its levels could not be listed ({summary(error)})") from error

    def part(self) -> Part:
        scale, biases = self.dump["scale_and_bias"]
        roots = self.dump.get("trees") or [(tree, 0, 0) for tree in self.dump["oblivious_trees"]]
        scores = []
        for k, bias in enumerate(biases):
            expand = partial(self._expand, k, len(biases), scale)
            trees = (Tree.grown((root, {}), expand) for root in roots)
            scores.append(Ensemble.of(trees, bias, is_float32=True))
        levels: dict[int, Any] = dict.fromkeys(self.coded, ())
        step = Step("its coding of categories", self._inputs, "scales", levels=levels)
        return Part((step,), tuple(scores))

    def _inputs(self, table: Table) -> np.ndarray:
        """The numbers, then the code of each combination of categories that some split uses."""
        table = pd.DataFrame(table)
        places = [number["flat_feature_index"] for number in self.numbers]
        codes = [
            own.get_indexer(pd.Index(table.iloc[:, place]))
            for place, own in zip(self.coded, self.levels, strict=True)
        ]
        combined = (
            np.ravel_multi_index([codes[c] for c in members], self._shape(members))
            for members in self.combinations
        )
        return np.column_stack([table.iloc[:, places].to_numpy(float, na_value=np.nan), *combined])

    def _shape(self, members: tuple[int, ...]) -> list[int]:
        return [len(self.levels[member]) for member in members]

    def _expand(self, output: int, count: int, scale: float, place: Any) -> Split | float:
        """A place is a node, and the outcomes of the splits on numbers above it."""
        node, known = place
        if isinstance(node, dict):
            if "split" not in node:
                return float(scale * np.ravel(node["value"])[output])
            split, left, right = node["split"], node["left"], node["right"]
        else:  # a symmetric tree has one split for each level, which sets one bit of the leaf
            tree, level, leaf = node
            if level == len(tree["splits"] or ()):
                return float(scale * tree["leaf_values"][leaf * count + output])
            split = tree["splits"][level]
            left, right = (tree, level + 1, leaf), (tree, level + 1, leaf | 1 << level)
        if split["split_type"] == "FloatFeature":
            return self._on_number(split, known, left, right)
        if split["split_type"] == "OneHotFeature":
            category = split["cat_feature_index"]
            members, test = (category,), self.hashes[category] != _signed([split["value"]])
        else:
            number, bits = split["split_index"] - self.first_ctr, []
            for element in self.ctrs[number]["elements"]:
                if "border" in element:
                    if (key := _number_split(element)) not in known:
                        return self._on_number(element, known, node, node)
                    bits.append(known[key])
            members, test = self._test(number, split["border"], tuple(bits))
        column = len(self.numbers) + self.combinations.setdefault(members, len(self.combinations))
        return Split(column, test, False, (left, known), (right, known))

    def _on_number(self, split: Any, known: dict[Any, int], left: Any, right: Any) -> Split:
        key = place, border = _number_split(split)
        missing_left = self.numbers[place]["nan_value_treatment"] != "AsTrue"
        if self.ctrs:
            return Split(
                place, border, missing_left, (left, known | {key: 0}), (right, known | {key: 1})
            )
        return Split(place, border, missing_left, (left, known), (right, known))

    def _ctr_test(self, number: int, border: float, bits: tuple[int, ...]) -> Any:
        """The categories that a CTR combines, and which of their combinations go left."""
        ctr = self.ctrs[number]
        members, counts = self._statistic(ctr["identifier"], ctr["target_border_idx"], bits)
        self.size += counts.shape[1]
        if self.size > _MOST_COMBINED_LEVELS:
            raise Unreadable("its combinations of categories have too many levels")
        hits, total = counts + np.array(
            [[ctr["prior_numerator"]], [ctr["prior_denomerator"]]], np.float32
        )
        value = (hits / total + np.float32(ctr["shift"])) * np.float32(ctr["scale"])
        return members, value <= np.float32(border)

    def _ctr_values(self, identifier: str, target: int, bits: tuple[int, ...]) -> Any:
        """For each combination of levels: the rows that count for the CTR, and all its rows."""
        elements, kind = json.loads(identifier).values()
        members = tuple(sorted({e["cat_feature_index"] for e in elements if "border" not in e}))
        if prod(self._shape(members)) > _MOST_COMBINED_LEVELS // 8:
            raise Unreadable("its combinations of categories have too many levels")
        grids = dict(zip(members, np.ix_(*(self.hashes[m] for m in members)), strict=True))
        keys, outcomes = np.zeros(self._shape(members), np.uint64), iter(bits)
        for element in elements:
            value = (
                np.array([next(outcomes)])
                if "border" in element
                else grids[element["cat_feature_index"]]
            )
            value = value == _signed([element["value"]]) if "value" in element else value
            keys = _HASH_FACTOR * (keys + _HASH_FACTOR * value.astype(np.uint64))

        data = self.dump["ctr_data"][identifier]
        stride, flat = data["hash_stride"], data["hash_map"]
        stored = np.array([int(key) for key in flat[::stride]], np.uint64)
        counts = np.array([[*flat[k::stride], 0] for k in range(1, stride)], np.float32)
        order = stored.argsort()
        rows = order[np.searchsorted(stored, keys.ravel(), sorter=order).clip(max=len(order) - 1)]
        is_seen = stored[rows] == keys.ravel()
        counts = counts[:, np.where(is_seen, rows, -1)]
        if kind in ("Counter", "FeatureFreq"):
            return members, np.array([counts[0], data["counter_denominator"] * is_seen], np.float32)
        if kind not in ("Borders", "Buckets"):
            raise Unreadable(f"it uses statistics of the kind {kind}")
        hits = counts[target + 1 :].sum(0) if kind == "Borders" else counts[target]
        return members, np.stack([hits, counts.sum(0)])


def _number_split(split: Any) -> tuple[int, float]:
    return split["float_feature_index"], split["border"]


def _signed(hashes: list[int]) -> np.ndarray:
    """CatBoost widens its 32-bit hashes with their sign."""
    return np.array(hashes, np.int64).astype(np.int32).astype(np.int64)
