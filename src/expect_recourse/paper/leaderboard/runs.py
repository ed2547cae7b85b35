"""Run one method on a board. A method that cannot run there leaves the reason instead."""

import time
from typing import Any

import pandas as pd

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.methods.base import Method
from expect_recourse.paper.leaderboard.board import Board
from expect_recourse.user.advising import advise
from expect_recourse.user.learning import learn
from expect_recourse.user.planning import UnfitMethod


def fitted(method: Method, board: Board, **terms: Any) -> Method | str:
    try:
        model, train = board.model, board.people.train
        found: Method = learn(
            model, train, board.features, method=method, **terms, **board.approval
        )
    except UnfitMethod as error:
        return error.why
    return found


def planned(
    method: Method | str, board: Board, refits: list[Any], rows: int, **terms: Any
) -> pd.DataFrame:
    """The refused people at their targets, and beside them columns whose names are in brackets."""
    people, skipped = board.refused(rows), method
    if isinstance(method, Method):
        terms |= board.approval | {"method": method, "reference": board.people.train}
        terms |= {"retrained": refits or None} if method.needs_refits else {}
        try:
            advise(board.model, people.head(1), board.features, **terms)  # loads compiled code
            start = time.perf_counter()
            advice = advise(board.model, people, board.features, **terms)
        except UnfitMethod as error:
            skipped = error.why
        else:
            seconds = (time.perf_counter() - start) / len(people)
            return _beside(
                _spelled_as(board.people.train, advice.targets),
                status=advice.summary["status"],
                seconds_per_row=seconds,
                skipped="",
            )
    return _beside(people, status="skipped", seconds_per_row=float("nan"), skipped=skipped)


def _spelled_as(table: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
    """A plan spells levels as its model does."""
    for name in table.select_dtypes(exclude=["number", "bool"]):
        known = Vocabulary(table[name].unique())
        targets[name] = [known.get(level, level) for level in targets[name]]
    return targets


def _beside(targets: pd.DataFrame, **about: Any) -> pd.DataFrame:
    return targets.assign(**{f"({name})": value for name, value in about.items()})
