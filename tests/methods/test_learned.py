from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from problems import random_network, refusing_most

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.model import Function
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate
from expect_recourse.methods.certified import Certified
from expect_recourse.methods.learned import Learned
from expect_recourse.solvers.learned.correction import correction_features
from expect_recourse.solvers.learned.training import CorrectionTraining


def make_problem(clipped):
    origin = torch.rand(500, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    noise = Noise.independent(torch.tensor([0.25, 0.25, 0.15, 0], dtype=torch.float64))
    if clipped:
        noise = replace(noise, limits=(origin * 0 - 0.5, origin * 0 + 1.5))
    model = refusing_most(random_network(2, 4, 16), origin)
    actions = ActionSet.create(origin, lower=-0.5, upper=1.5)
    return Problem(model, actions, noise, Cost(torch.ones(4, dtype=torch.float64)), 0.2)


@pytest.fixture(scope="module", params=[False, True], ids=["unclipped", "clipped"])
def trained(request):
    problem = make_problem(request.param)
    return Learned.fit(problem.take(slice(100, None))), problem.take(slice(0, 100))


def test_the_correction_closes_the_gap_that_theorem_1_leaves(trained):
    learned, problem = trained
    errors = []
    for correction in (None, learned.correction):
        plans = Learned(correction=correction, certify=False)(problem)
        rates = evaluate(problem, plans.targets).invalidation[plans.found]
        errors.append((rates - Certified().aim(problem)).abs().mean())
        assert plans.found.sum() > 70 and plans.invalidation_bound.isnan().all()
    assert errors[1] < 0.01 and errors[1] < errors[0] / 2


def test_with_or_without_a_correction_the_certificate_makes_every_plan_safe(trained):
    learned, problem = trained
    for method in (learned, Learned()):
        plans = method(problem)
        assert plans.found.equal(Certified()(problem).found)
        assert (plans.invalidation_bound[plans.found] <= 0.2).all()
        assert evaluate(problem, plans.targets).meets_target[plans.found].all()


def test_the_search_samples_nothing(trained, monkeypatch):
    learned, problem = trained
    before = learned.search(problem)
    monkeypatch.delattr(Noise, "draw")
    monkeypatch.delattr(Noise, "draw_evenly")
    assert learned.search(replace(problem, seed=1)).equal(before)


def test_the_corrections_gradient_equals_finite_differences(trained):
    learned, problem = trained
    gap, spread = learned.correction.at(torch.tensor([0.8])), torch.ones(100)
    features, pull_back = correction_features(problem, problem.origin)
    gradient = pull_back(gap.slope(gap(features, spread)[1]))
    for column, nudge in enumerate(1e-3 * torch.eye(4)):
        up, down = (
            gap(correction_features(problem, problem.origin + shift)[0], spread)[0][:, 0]
            for shift in (nudge, -nudge)
        )
        assert ((up - down) / 2e-3 - gradient[:, column]).abs().median() < 1e-3


def test_a_saved_correction_gives_the_same_plans(trained, tmp_path):
    learned, problem = trained
    learned.save(tmp_path / "correction.safetensors")
    loaded = Learned.load(tmp_path / "correction.safetensors")
    assert loaded.search(problem).equal(learned.search(problem))


def test_a_correction_of_format_1_still_closes_the_gap():
    stored = Learned.load(Path(__file__).parents[1] / "stored/correction_format_1.safetensors")
    problem = make_problem(clipped=True).take(slice(0, 100))
    plans = stored.model_copy(update={"certify": False})(problem)
    rates = evaluate(problem, plans.targets).invalidation[plans.found]
    assert (rates - Certified().aim(problem)).abs().mean() < 0.008


def test_training_is_reproducible_and_leaves_the_global_seed_alone():
    tiny, state = (
        CorrectionTraining(rounds=1, points_per_round=50, steps_per_round=5),
        torch.get_rng_state(),
    )
    first, second = (Learned.fit(make_problem(False), tiny).correction for _ in range(2))
    assert first.hidden.weight.equal(second.hidden.weight) and torch.get_rng_state().equal(state)


def test_another_model_or_noise_is_refused(trained):
    learned, problem = trained
    louder = replace(problem.noise, factor=problem.noise.factor * 1.1)
    other = refusing_most(random_network(3, 4, 16), problem.origin)
    for changed in (replace(problem, noise=louder), replace(problem, model=other)):
        with pytest.raises(ValueError, match="trained for another model"):
            learned(changed)


def test_bad_files_and_requests_name_their_cause(tmp_path):
    (tmp_path / "text").write_text("not a correction")
    safetensors.torch.save_file({"weight": torch.ones(1)}, tmp_path / "other")
    for name in ("text", "other"):
        with pytest.raises(ValueError, match=r"is not a .*correction"):
            Learned.load(tmp_path / name)
    problem = make_problem(False)
    with pytest.raises(ValueError, match="'certified'"):
        Learned.fit(replace(problem, model=Function(problem.model.logit)))
    with pytest.raises(ValueError, match="at least 10 rows"):
        Learned.fit(problem.take(slice(0, 5)))
