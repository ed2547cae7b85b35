"""A model, its rules and a table of people, made ready for the core."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import Field, field_validator
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import stream
from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.io.tables import to_numbers
from expect_recourse.settings import Settings
from expect_recourse.user.classifier import Classifier
from expect_recourse.user.encoding.cells import Cells, locate, read_cells
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.native_categories import native_categories
from expect_recourse.user.preprocessing import Preprocessing, split
from expect_recourse.user.schema.columns import Category, Column, describe
from expect_recourse.user.schema.features import Features, check_table
from expect_recourse.user.screening import screened_scores
from expect_recourse.user.translation import BlackBox, Translator

MOST_ROWS = 5_000_000

_ROWS_SCORED_AT_ONCE = 2**13
_LEAST_ATTEMPTS_CHECKED = 64
_EXTREME_ROWS = 256


class Terms(Settings):
    """What `advise`, `learn` and `audit` have in common."""

    max_invalidation: float = Field(default=0.1, gt=0, lt=1)
    max_changes: int | None = Field(default=None, ge=1)
    norm: Literal[1, 2] = 1
    confidence: float = Field(default=0.99, ge=0.5, lt=1)
    seed: int = 0
    device: str = "cpu"

    @field_validator("device", mode="before")
    @classmethod
    def _usable(cls, device: Any) -> str:
        try:
            torch.zeros(1, dtype=torch.float64, device=device).item()
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise ValueError(f"torch cannot compute in float64 there: {error}") from None
        return str(device)


class Case:
    def __init__(
        self,
        model: Any,
        table: pd.DataFrame,
        features: Features,
        threshold: float | None,
        favourable: Hashable,
        what: str = "The applicants",
    ) -> None:
        check_table(table, what)
        if not isinstance(features, Features):
            raise TypeError("features must be a Features; make one with Features.from_data.")
        if len(table) > MOST_ROWS:
            raise ValueError(
                f"{what} are {len(table):,} rows, and the limit is {MOST_ROWS:,}. Split the table: "
                "a person's plan does not depend on the other rows."
            )
        self.table = table.copy()
        self.classifier = Classifier(model, threshold, favourable)
        self.classifier.inputs, columns = _inputs(self.classifier, table, features, what)
        steps = split(self.classifier.model, list(self.classifier.inputs.values()))
        self.classifier.categories = native_categories(self.classifier, columns)
        for name, dtype in self.classifier.categories.items():
            steps.levels[name] = dtype.categories.tolist()
            columns[name] = _as_category(columns[name], dtype)
        self.columns = {name: _as_encoded(column, steps) for name, column in columns.items()}
        if self.classifier.is_module:
            with suppress(Exception):  # the screening below names the cause of a failure
                inputs = [self.columns[name] for name in self.classifier.inputs.values()]
                self.classifier.watch_module(_extremes(inputs))
        self.encoder = Encoder(replace(features, columns=self.columns))
        self.translator = Translator(self.classifier, self.encoder, steps)
        self.spellings = locate(table, self.columns, what)
        cells, self.reasons = read_cells(self.table, self.columns, self.spellings)
        self.people = self.encoder.read(cells)
        if (self.reasons == "").all() and (scored := self.translator.score_a_few(self.people)):
            self.people, self.scores = scored
            return
        self.scores = np.full(len(table), np.nan)
        for start in range(0, len(table), _ROWS_SCORED_AT_ONCE):
            rows = slice(start, start + _ROWS_SCORED_AT_ONCE)
            some = Cells({name: array[rows] for name, array in cells.arrays.items()})
            reasons = self.reasons[rows]
            self.scores[rows] = screened_scores(self.classifier, self.columns, some, reasons)

    @property
    def refused(self) -> np.ndarray:
        """Row numbers."""
        return np.flatnonzero(self.scores <= self.classifier.threshold)

    def take(self, rows: np.ndarray) -> Self:
        part = copy(self)
        part.table, part.people = self.table.iloc[rows], self.people.take(rows)
        part.scores, part.reasons = self.scores[rows], self.reasons[rows]
        return part

    def blocks(self, rows: np.ndarray, terms: Terms) -> Iterator[np.ndarray]:
        """Runs of rows that take about a second, so that progress shows and memory stays flat."""
        size = 2**8 if self.translator.is_possible else 2**6
        if self.translator.is_network:
            size = 2**12 if terms.device == "cpu" else 2**17
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def problem(
        self,
        people: People,
        terms: Terms,
        *,
        translate: bool = True,
        barred: np.ndarray | None = None,
        cautious: bool = False,
    ) -> Problem:
        encoder, translator = self.encoder, self.translator
        if barred is None:
            barred = np.zeros((len(people), encoder.k + len(encoder.categories)), bool)
        problem = Problem(
            translator.model(people) if translate else translator.black_box(people),
            encoder.actions(people, terms.max_changes, barred, cautious),
            encoder.noise(people),
            encoder.cost(terms.norm),
            terms.max_invalidation,
            terms.seed,
        )
        return problem.to(terms.device)

    @torch.no_grad()
    def second_opinion(
        self, problem: Problem, people: People, targets: Tensor
    ) -> tuple[People, np.ndarray, np.ndarray]:
        """The people at their targets, the user's own model's scores for them, and for which rows
        the problem's model agrees with it.

        Noisy attempts at the targets go into the same call. If the two models differ on any, the
        translation is not exact, and is dropped for good.
        """
        encoder, n = self.encoder, len(people)
        if isinstance(problem.model, BlackBox):
            after = encoder.settle(people, targets)
            return after, self.classifier.scores(after.cells), np.ones(n, bool)
        each = max(1, _LEAST_ATTEMPTS_CHECKED // n)
        noise = problem.noise.draw(n * each, stream(problem.seed, "translation")).view(n, each, -1)
        points = torch.cat([targets[:, None], problem.noise.clip(targets[:, None] + noise)], 1)
        tried = encoder.settle(people.take(np.arange(n).repeat(1 + each)), points.flatten(0, 1))
        theirs = self.classifier.scores(tried.cells).reshape(n, -1)
        logits = problem.model.logit(encoder.points(tried).to(points).view(points.shape))
        ours = torch.sigmoid(logits + self.classifier.cut).cpu().numpy()
        # The tolerance is what float32 arithmetic in the user's model can account for.
        agrees = np.abs(ours - theirs) <= 1e-6 + 2e-4 * theirs * (1 - theirs)
        if not agrees[:, 1:].all():
            self.translator.is_possible, agrees[:] = False, False
        return tried.take(np.arange(n) * (1 + each)), theirs[:, 0], agrees[:, 0]


def _inputs(
    classifier: Classifier, table: pd.DataFrame, features: Features, what: str
) -> tuple[dict[Hashable, Hashable], dict[Hashable, Column]]:
    """The model's inputs under its names and ours, and every column that has to be read."""
    columns, names = dict(features.columns), classifier.input_names
    if names is None:
        present = Vocabulary(table.columns)
        # A model that picks its columns by name can do without those that it does not use.
        names = [n for n in columns if present.position(n) >= 0 or classifier.takes_arrays]
    known = Vocabulary(columns)
    underscored = {str(name).replace(" ", "_"): name for name in columns}  # as LightGBM has them
    inputs = {name: known.get(name, underscored.get(str(name), name)) for name in names}
    unknown = [n for n in inputs.values() if n not in columns or pd.isna(columns[n].typical)]
    for name, spelling in locate(table, unknown, what).items():
        columns[name] = replace(describe(table[spelling]), name=name)
    changeable = {column.name for column in features.changeable}
    if changeable.isdisjoint(inputs.values()):
        locate(table, changeable, what)
        raise ValueError(f"Nothing that may change is an input of the model, which uses {names}.")
    needed = changeable | set(inputs.values())
    return inputs, {name: column for name, column in columns.items() if name in needed}


def _extremes(columns: list[Column]) -> Tensor:
    """[rows, columns]: mixtures of each column's lowest, typical and highest values."""
    random = np.random.default_rng(0)
    values = (
        column.levels
        if isinstance(column, Category)
        else (column.lowest, column.typical, column.highest)
        for column in columns
    )
    return torch.tensor(np.array([random.choice(v, _EXTREME_ROWS) for v in values], float).T)


def _as_category(column: Column, dtype: pd.CategoricalDtype) -> Column:
    if isinstance(column, Category):
        return replace(column, dtype=dtype)
    return column if column.actionable else Category(column.name, column.typical, (), dtype)


def _as_encoded(column: Column, steps: Preprocessing) -> Column:
    if column.name not in steps.levels:
        return column
    if isinstance(column, Category):
        return column.known_to(Vocabulary(steps.levels[column.name]))
    if column.actionable:
        raise ValueError(
            f"The model reads column {column.name!r} as a category, so a number between its "
            "values means nothing to it. Give the column's rule levels or an order."
        )
    codes = [level for level in steps.levels[column.name] if isinstance(level, str)]
    if not codes:
        return column
    # The model was fitted on codes as text, which a file gives back as numbers.
    for code, number in zip(codes, to_numbers(pd.Series(codes)), strict=True):
        if not np.isnan(number) and plain(number) != plain(code):
            raise ValueError(
                f"The model reads column {column.name!r} as text, such as {code!r}, and the "
                "reference data holds numbers there. Read that column as text."
            )
    as_text = Category(column.name, column.typical, (), np.dtype(object))
    return as_text.known_to(Vocabulary(steps.levels[column.name]))
