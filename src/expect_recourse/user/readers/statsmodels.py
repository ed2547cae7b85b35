"""statsmodels' Logit, Probit, GLM and least squares, from arrays or from a formula."""

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from expect_recourse.user.readers.base import Reader, class_name
from expect_recourse.user.readers.estimators import function
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.links import EXPONENTIAL, logits_of
from expect_recourse.user.readers.predictor import (
    SAME,
    Branch,
    Link,
    Output,
    Part,
    Predictor,
    Step,
    Table,
    Unreadable,
    UnusableModel,
)
from expect_recourse.user.readers.request import Request

_LEAST_SQUARES = ("OLS", "WLS", "GLS")
_NUMBER_LINKS = {"identity": SAME, "log": EXPONENTIAL}
_CLASS_LINKS = {
    "logit": SAME,
    "probit": Link(lambda z: torch.special.log_ndtr(z) - torch.special.log_ndtr(-z)),
    "cloglog": Link(lambda z: logits_of(-torch.expm1(-z.exp()))),
}


class StatsmodelsReader(Reader):
    def read(self, model: Any, request: Request) -> Predictor | None:
        if not class_name(model, "statsmodels"):
            return None
        if not hasattr(model, "model"):
            raise ValueError("This statsmodels model is not fitted. Pass what its fit returns.")
        kind, data = type(model.model).__name__, model.model.data
        for name in ("offset", "exposure"):
            if np.any(getattr(model.model, name, None)):
                raise UnusableModel(
                    f"The model was fitted with an {name}, which its predict leaves out. Pass a "
                    f"function that calls predict with each row's {name}."
                )
        design = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        names, prepare = _by_formula(data) if design is not None else _by_position(data)

        def call(table: Table, **options: str) -> np.ndarray:
            return np.asarray(model.predict(prepare(table), **options))

        family = getattr(model.model, "family", None)
        link = "identity" if kind in _LEAST_SQUARES else kind.lower()
        link = type(family.link).__name__.lower() if kind == "GLM" and family else link
        if kind in ("Logit", "Probit") or type(family).__name__ == "Binomial":
            predictor = _classifier(Output(call, _CLASS_LINKS.get(link)), data.ynames)
        elif kind in (*_LEAST_SQUARES, "GLM"):
            predictor = Predictor({"number": Output(call, _NUMBER_LINKS.get(link))})
        else:
            predictor = function(call, request, names, names is None)
            labels = [*getattr(model.model, "_ynames_map", {}).values()] or predictor.classes
            return replace(predictor, classes=labels, why=f"there is no reader for {kind}")
        linear = call if kind in _LEAST_SQUARES else partial(call, which="linear")
        predictor = replace(predictor, inputs=names, takes_arrays=names is None)
        return predictor.with_parts(lambda: [_part(linear, design, names or [])])


def _classifier(output: Output, outcome: str | list[str]) -> Predictor:
    """A formula makes two columns of words or booleans, and `predict` is of the first: of False."""
    if isinstance(outcome, str):
        return Predictor({"probability": output}, [0, 1])
    link = output.link
    turned = Output(
        lambda table: 1 - output.call(table), link and Link(lambda z: -link.function(z))
    )
    labels = [re.sub(r".*?\[(.*)]", r"\1", name) for name in outcome]
    return Predictor(
        {"probability": turned}, [{"False": False, "True": True}.get(x, x) for x in labels]
    )


def _by_position(data: Any) -> tuple[list[Any] | None, Callable[[Table], Table]]:
    """The inputs, and what adds the constant that `add_constant` gave the training data."""
    names = list(data.xnames)
    constant = names.index("const") if "const" in names else None

    def prepare(table: Table) -> np.ndarray:
        matrix = np.asarray(table, float)
        lacks_it = constant is not None and matrix.shape[1] < len(names)
        return np.insert(matrix, constant or 0, 1, 1) if lacks_it else matrix

    is_named = isinstance(data.orig_exog, pd.DataFrame | pd.Series) or not all(
        re.fullmatch(r"const|x\d+", str(name)) for name in names
    )
    return ([name for name in names if name != "const"] if is_named else None), prepare


def _by_formula(data: Any) -> tuple[list[Any] | None, Callable[[Table], Table]]:
    terms = str(data.formula).partition("~")[2]
    names = [n for n in data.frame if re.search(rf"(?<!\w){re.escape(str(n))}(?!\w)", terms)]
    return names, lambda table: table.reset_index(drop=True)


def _part(linear: Callable[[Table], np.ndarray], design: Any, names: list[Any]) -> Part:
    def transform(table: Table) -> np.ndarray:
        return linear(table)[:, None]

    step = Step("its coefficients", transform, "mixes")
    if design is not None:
        if not hasattr(design, "factor_infos"):
            raise Unreadable("its formula was not read by patsy")
        branches = [_term(term, design, names) for term in design.terms if term.factors]
        step = Step("its formula", transform, branches=branches)
    total = Layers()
    total.affine([[1.0]])
    return Part((step,), total.part().scores)


def _term(term: Any, design: Any, names: list[Any]) -> Branch:
    nodes = [node for factor in term.factors for node in ast.walk(ast.parse(factor.code))]
    used = {getattr(node, "id", None) or getattr(node, "value", None) for node in nodes}
    places = [place for place, name in enumerate(names) if name in used]
    step = Step(f"the term {term.name()}", np.asarray)
    column = r"""(\w+|Q\(['"][^'"]*['"]\))"""
    if len(term.factors) == 1 and re.fullmatch(rf"{column}|C\({column}(,.*)?\)", term.name()):
        known = design.factor_infos[term.factors[0]].categories
        step = replace(step, effect="scales", levels={0: known} if known else {})
    return Branch(places, [step])
