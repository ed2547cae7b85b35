"""A table as the models see it: every column scaled to [0, 1]."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import pandas as pd

from expect_recourse.io.atomic import atomic_path

_OUTCOME = "(favourable)"


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["number", "flag", "category"]
    """A flag has two values and one 0/1 column. A category has one 0/1 column for each level."""
    start: int
    stop: int

    @property
    def columns(self) -> slice:
        return slice(self.start, self.stop)


@dataclass(frozen=True)
class Prepared:
    values: pd.DataFrame
    favourable: pd.Series
    features: list[Feature]

    @classmethod
    def scale(cls, table: pd.DataFrame, favourable: pd.Series) -> Self:
        """From numbers, truth values and text. No column may be constant."""
        blocks, features, start = [], [], 0
        for name, column in table.reset_index(drop=True).items():
            two_valued = column.nunique() == 2
            kind: Literal["number", "flag", "category"]
            if pd.api.types.is_numeric_dtype(column):
                numbers = column.astype(float)
                block = ((numbers - numbers.min()) / (numbers.max() - numbers.min())).to_frame()
                kind = "flag" if two_valued else "number"
            else:
                block = pd.get_dummies(column, f"{name}", "=", drop_first=two_valued, dtype=float)
                kind = "flag" if two_valued else "category"
            blocks.append(block)
            features.append(Feature(str(name), kind, start, start + block.shape[1]))
            start += block.shape[1]
        return cls(pd.concat(blocks, axis=1), favourable.reset_index(drop=True), features)

    def save(self, path: str | Path) -> None:
        frame = self.values.assign(**{_OUTCOME: self.favourable.astype(bool)})
        frame.attrs = {"version": 1, "features": [asdict(feature) for feature in self.features]}
        with atomic_path(path) as scratch:
            frame.to_parquet(scratch)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        frame = pd.read_parquet(path)
        favourable = frame.pop(_OUTCOME)
        return cls(frame, favourable, [Feature(**feature) for feature in frame.attrs["features"]])
