"""A GPU gives what the CPU gives. Without CUDA these tests are skipped."""

import numpy as np
import pandas as pd
import pytest
import torch
from methods.test_every_method import method  # noqa: F401  (a fixture)
from models.zoo import MODELS, built
from problems import mixed_problem
from sklearn.base import clone
from user.lending import LABELS, RULES, TRAIN, features, found

import expect_recourse as er
from expect_recourse.evaluation import evaluate

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.filterwarnings("ignore"),
]

DEVICES = "cpu", "cuda"
KINDS = "logistic regression", "perceptron", "deep tanh", "bins", "histogram", "function"
RULED = {
    "no noise": {"rules": RULES | {n: RULES[n] | {"noise": 0} for n in ("income", "debt")}},
    "relative noise": {"rules": RULES | {"debt": {"direction": "down", "relative_noise": 0.3}}},
    "links": {"rules": RULES | {"schooling": {"direction": "up", "links": {"age": 1}}}},
    "constraint": {"constraints": ["income <= 9000 - 4000 * debt"]},
}
SETTINGS = [{"max_changes": 1}, {"norm": 2}, {"budget": 1.0}, {"alternatives": 1}]


def assert_alike(here, there):
    """On a GPU sums round differently, and a ReLU network is searched on fewer draws."""
    assert found(here).any()
    assert there.summary["status"].tolist() == here.summary["status"].tolist()
    assert there.summary["cost"].mean() == pytest.approx(here.summary["cost"].mean(), rel=0.05)


def on_both(name, rules=None, **settings):
    entry = built(name)
    rules = rules or er.Features.from_data(entry.table, entry.rules)
    people, settings = entry.table.head(15), entry.settings | settings
    return [er.advise(entry.model, people, rules, device=d, **settings) for d in DEVICES]


@pytest.mark.parametrize(("name", "kind"), MODELS)
def test_every_model(name, kind):
    here, there = on_both(name)
    assert there.reading.kind == kind, there.reading.why
    assert_alike(here, there)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("rules", RULED)
def test_every_rule(name, rules):
    assert_alike(*on_both(name, features(**RULED[rules])))


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_every_setting(name, settings):
    assert_alike(*on_both(name, **settings))


@pytest.mark.parametrize("name", KINDS[:-1])
def test_refits(name):
    assert_alike(*on_both(name, retrained=er.retrain(built(name).model, TRAIN, LABELS, 5, jobs=1)))


@pytest.mark.parametrize("name", KINDS[:-1])
def test_a_derived_column(name):
    table = TRAIN.assign(dependents=TRAIN["debt"] * TRAIN["income"] / 1000)
    rules = er.Features.from_data(table, RULES, derived={"dependents": "debt * income / 1000"})
    model = clone(built(name).model).fit(table, LABELS)
    assert_alike(*(er.advise(model, table.head(15), rules, device=d) for d in DEVICES))


@pytest.mark.parametrize("name", KINDS)
def test_further_results(name):
    model, people = built(name).model, TRAIN.head(15)
    tight = features({"debt": {"direction": "down", "min": 0.4, "noise": 0.03}})
    results = []
    for advice, device in zip(on_both(name, tight), DEVICES, strict=True):
        audit = er.audit(model, people, advice.targets, tight, device=device)
        tables = advice.reasons(), advice.obstacles(), advice.explain().costs, audit
        results.append([*tables, advice.frontier([0.1, 0.3])])
    for here, there in zip(*results, strict=True):
        pd.testing.assert_frame_equal(
            here.select_dtypes("number"), there.select_dtypes("number"), rtol=0.05, atol=0.01
        )


def test_a_module_that_lives_on_the_gpu():
    entry = built("torch with gelu")
    rules, people = er.Features.from_data(entry.table, entry.rules), entry.table.head(15)
    assert_alike(
        *(er.advise(entry.model.to(d), people, rules, device=d, **entry.settings) for d in DEVICES)
    )


def test_a_correction_learned_on_the_gpu_serves_on_the_cpu(tmp_path):
    model, people = built("perceptron").model, TRAIN.head(15)
    er.learn(model, TRAIN, features(), device="cuda").save(tmp_path / "correction.safetensors")
    learned = er.Learned.load(tmp_path / "correction.safetensors")
    assert_alike(*(er.advise(model, people, features(), method=learned, device=d) for d in DEVICES))


@pytest.mark.parametrize("hidden", [(), (12,), (6, 6)])
def test_every_method(method, hidden):  # noqa: F811
    problem, scores = mixed_problem(4, *hidden, rows=20, rate=0.35), []
    for device in DEVICES:
        moved = problem.to(device)
        scored = evaluate(moved, method(moved).targets)
        scores.append([part.cpu().double().mean() for part in (scored.cost, scored.invalidation)])
    np.testing.assert_allclose(*scores, rtol=0.02)
