"""How functions and torch modules are called, and how their outputs are read."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from torch import nn

import expect_recourse as er

LINE = pd.DataFrame({"x": np.linspace(-8, 8, 401)})
FEATURES = er.Features.from_data(LINE, {"x": {"step": 0.01, "noise": 0}})
PEOPLE = pd.DataFrame({"x": [-5.0, -3.0, 5.0]}, index=[30, 10, 20])
PENALTY = pd.Series({10: 2.0, 20: 7.0, 30: 0.0})


class Does(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, rows):
        return self.function(rows)


def linear(dtype=torch.float32):
    layer = nn.Linear(1, 1, dtype=dtype)
    layer.load_state_dict({"weight": torch.ones(1, 1), "bias": -torch.ones(1)})
    return layer


def targets(model, people=PEOPLE, **settings):
    return er.advise(model, people, FEATURES, **settings).targets["x"].tolist()


def near(*values):
    return pytest.approx(list(values), abs=0.04)


@pytest.mark.parametrize(
    ("function", "output", "boundary"),
    [
        (lambda x: (x / 20).sigmoid().clamp(0.01, 0.99), "probability", 0),
        (lambda x: ((x / 20).sigmoid() + ((x - 2) / 20).sigmoid()) / 2, "probability", 1),
        (lambda x: torch.cat([(x / 9).sigmoid() * 0.9, (x / 9).sigmoid()], 1), "probability", 0),
        (lambda x: 0.98 * (x / 20).sigmoid() + 0.01, "probability", 0),
        (lambda x: -(x - 9).abs(), "logit", None),
    ],
)
def test_an_output_that_can_be_read_two_ways_is_asked_about(function, output, boundary):
    with pytest.raises(ValueError, match="Set output"):
        targets(Does(function))
    plans = targets(Does(function), output=output)
    assert plans == (near(-5, -3, 5) if boundary is None else near(boundary, boundary, 5))


def test_a_range_on_a_module_needs_to_know_what_it_returns():
    with pytest.raises(ValueError, match="Set output"):
        targets(linear(), approve=(None, 0.2))
    assert targets(linear(), approve=(None, 0.2), output="logit") == near(-5, -3, 1 + logit(0.2))
    assert targets(linear(), approve=(None, 0.2), output="number") == near(-5, -3, 1.2)
    assert targets(linear(), approve=(2, None)) == near(3, 3, 5)
    with pytest.raises(ValueError, match="Set output"):
        targets(Does(lambda x: 300 + 550 * x.sigmoid()))


def test_an_output_that_is_stated_wrongly_is_an_error():
    with pytest.raises(ValueError, match="ends in a sigmoid"):
        targets(nn.Sequential(linear(), nn.Sigmoid()), output="logit")
    with pytest.raises(ValueError, match="must return probabilities"):
        targets(linear(), output="probability")


def test_a_function_may_return_logits():
    assert targets(lambda people: people["x"] - 1, output="logit") == near(1, 1, 5)


def two_labels(rows):
    return torch.cat([3 * rows + 9, rows - 1], 1).sigmoid()


def layers_of_two_labels():
    layer = nn.Linear(1, 2)
    layer.load_state_dict({"weight": torch.tensor([[3.0], [1]]), "bias": torch.tensor([9.0, -1])})
    return nn.Sequential(layer, nn.Sigmoid())


@pytest.mark.parametrize(
    "model",
    [Does(two_labels), layers_of_two_labels(), lambda p: two_labels(torch.tensor(p.to_numpy()))],
)
def test_independent_sigmoids_do_not_compete(model):
    assert targets(model) == near(1, 1, 5)
    assert targets(model, favourable=0, threshold=0.9)[0] == pytest.approx(
        -3 + logit(0.9) / 3, abs=0.04
    )


class Buffered(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros((), dtype=torch.long))
        self.register_buffer("weight", torch.ones(1, 1, dtype=torch.float64))
        self.lock = threading.Lock()

    def forward(self, rows):
        self.calls += 1
        return rows.sub_(1) @ self.weight


def in_inference_mode():
    with torch.inference_mode():
        return nn.Sequential(linear(), Does(lambda z: z + z.tanh()))


MODULES = {
    "float64 buffers": Buffered,
    "inference mode": in_inference_mode,
    "weight norm": lambda: nn.utils.weight_norm(linear()),
    "parametrised": lambda: nn.utils.parametrizations.weight_norm(linear()),
    "script": lambda: torch.jit.script(nn.Sequential(linear(), nn.Dropout(), nn.Sigmoid())),
    "frozen": lambda: torch.jit.freeze(torch.jit.script(linear().eval())),
    "frozen in float64": lambda: torch.jit.freeze(torch.jit.script(linear(torch.float64).eval())),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", MODULES)
def test_modules_of_every_make_work_with_their_gradient_and_stay_as_they_were(name):
    module = MODULES[name]()
    before = {key: value.clone() for key, value in module.state_dict().items()}
    assert targets(module) == near(1, 1, 5)
    assert targets(module, method="wachter")[0] == pytest.approx(1, abs=0.1)
    torch.testing.assert_close(dict(module.state_dict()), before)


def test_a_module_is_never_touched_even_while_it_is_being_advised():
    torch.manual_seed(0)
    module = nn.Sequential(linear(), nn.BatchNorm1d(1), nn.Dropout(), Does(lambda z: z + z.tanh()))
    original, modes = copy.deepcopy(module), []
    module[3].register_forward_hook(lambda *_: modes.append(module[1].training))
    with ThreadPoolExecutor(4) as pool:
        assert all(plans == near(1, 1, 5) for plans in pool.map(targets, [module] * 4))
    assert modes and all(modes)
    torch.testing.assert_close(module.state_dict(), original.state_dict())


def test_advise_works_inside_inference_mode():
    module = Does(lambda x: x - 1 + (x - 1).tanh())
    with torch.inference_mode():
        assert targets(module) == near(1, 1, 5)


def test_a_branch_on_the_data_is_not_taken_for_a_chain_of_layers():
    module = Does(lambda x: x - 1 if x.numel() and x.abs().max() < 100 else -x)
    assert er.advise(module, PEOPLE, FEATURES).reading.kind == "module"


@pytest.mark.parametrize(
    "model",
    [
        Does(lambda x: nn.functional.dropout(x, training=True)),
        lambda people: expit(people["x"] - people["x"].mean() + len(people)),
    ],
)
def test_a_model_that_is_random_or_looks_at_other_rows_is_an_error(model):
    with pytest.raises(ValueError, match="answers differently"):
        targets(model)


class LookUp(BaseEstimator):
    def fit(self, people, labels=None):
        return self

    def transform(self, people):
        return people[["x"]].to_numpy() - PENALTY.loc[people.index].to_numpy()[:, None]


def looks_up(people):
    return expit(people["x"] - PENALTY.loc[people.index].to_numpy())


@pytest.mark.parametrize(
    "model",
    [looks_up, make_pipeline(LookUp(), LogisticRegression().fit(LINE.to_numpy(), LINE["x"] >= 0))],
)
def test_a_model_gets_the_applicants_labels(model):
    advice = er.advise(model, PEOPLE, FEATURES)
    assert advice.targets["x"].tolist() == near(0, 2, 7)
    report = er.audit(model, PEOPLE, PEOPLE.loc[[20, 30]].assign(x=3.0), FEATURES)
    assert report["valid"].tolist() == [False, True]
    assert report["invalidation"].tolist() == [1, 0]


def test_a_function_that_joins_on_the_index_still_works():
    def joins(people):
        return expit(people.join(people["x"].rename("twice") * 2)["twice"] - 2)

    assert targets(joins) == near(1, 1, 5)


def test_a_function_that_needs_labels_and_cannot_take_them_twice_is_an_error():
    def both(people):
        return looks_up(people.join(people["x"].rename("again")))

    with pytest.raises(ValueError, match="repeated index labels"):
        targets(both)
