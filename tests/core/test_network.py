import itertools
from dataclasses import replace

import pytest
import torch
from problems import random_network
from torch import nn

from expect_recourse.core.invalidation import attempt_gradients
from expect_recourse.core.model import Model
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.refits import Refits


def module(*sizes, activation=nn.ReLU):
    torch.manual_seed(0)
    layers = [nn.Linear(sizes[0], sizes[1])]
    for inputs, outputs in itertools.pairwise(sizes[1:]):
        layers += [activation(), nn.Linear(inputs, outputs)]
    return nn.Sequential(*layers).double()


@pytest.mark.parametrize("activation", [nn.ReLU, nn.Tanh, nn.Sigmoid])
@pytest.mark.parametrize("sizes", [(4, 1), (4, 2), (4, 7, 2), (4, 10, 1), (4, 6, 5, 3, 2)])
def test_logits_gradients_and_shifts_equal_torchs(sizes, activation):
    original = module(*sizes, activation=activation)
    network = Network.from_module(original, torch.float64)
    points, shifts = torch.randn(5, 4).double(), torch.randn(1500, 4).double()
    attempts = (points[:, None] + shifts).requires_grad_()
    outputs = original(attempts)
    expected = outputs[..., 0] if sizes[-1] == 1 else outputs[..., 1] - outputs[..., 0]
    logits, gradient = network.logit_and_gradient(attempts.detach())
    torch.testing.assert_close(logits, expected)
    torch.testing.assert_close(gradient, torch.autograd.grad(expected.sum(), attempts)[0])
    torch.testing.assert_close(network.shifted_logits(points, shifts), expected)
    numbers = torch.randint(1500, (5, 9))
    mean = gradient.take_along_dim(numbers[..., None], 1).mean(1)
    torch.testing.assert_close(network.shifted_gradient(points, shifts, numbers), mean)


@pytest.mark.parametrize("varied", [0, 1, 4, 5, 13])
@pytest.mark.parametrize("hidden", [(), (7,), (6, 5), (9, 20, 3)])
def test_logits_with_other_values_equal_those_of_the_whole_points(hidden, varied):
    network, columns = random_network(0, 14, *hidden), torch.randperm(14)[:varied]
    points, values = torch.randn(3, 14).double(), torch.randn(3, varied, 700).double()
    expected = Model.logits_with(network, points, columns, values)
    torch.testing.assert_close(network.logits_with(points, columns, values), expected)


@pytest.mark.parametrize("spread", [0, 0.01, 0.3])
def test_a_deep_relu_network_is_folded_and_stays_exact(spread, monkeypatch):
    random = torch.Generator().manual_seed(0)
    points, columns = torch.randn(6, 5, generator=random).double(), torch.tensor([0, 3])
    network = random_network(1, 5, 30, 17, 24).rescaled(-2, points[:, 1])
    values = points[:, columns, None] + spread * torch.randn(6, 2, 1100, generator=random)
    points[0, 2] = values[1, 1, 5] = torch.nan
    expected = Model.logits_with(network, points, columns, values)
    monkeypatch.delattr(Network, "_outputs")
    found = network.logits_with(points, columns, values)
    torch.testing.assert_close(found[2:], expected[2:], atol=1e-12, rtol=0)
    assert found[0].isnan().all() and found[1, 5].isnan()


@pytest.mark.parametrize("activation", ["relu", "tanh", "elu", "logistic"])
@pytest.mark.parametrize("size", [0.02, 1, 1e15])
def test_a_deep_networks_linear_bound_holds_throughout_its_box(activation, size):
    random = torch.Generator().manual_seed(0)
    network = random_network(2, 3, 20, 20, 20, activation=activation)
    lower = torch.randn(3000, 3, generator=random).double()
    sides = torch.tensor([size, min(size, 1), 0]).double()
    points = lower[:, None] + torch.rand(3000, 40, 3, generator=random).round(decimals=1) * sides
    slope, offset = network.linear_bound(lower, lower + sides)
    gaps = (points * slope[:, None]).sum(2) + offset[:, None] - network.logit(points)
    assert (gaps >= -1e-12 * (1 + points[..., 0].abs())).all()
    if size < 1 and activation == "relu":  # with plain intervals, the median is ten times this
        assert gaps.mean(1).median() < 1e-3


def test_the_fused_kernel_passes_nan_on():
    points = torch.tensor([[0.0, torch.nan], [0.0, 1.0]]).double()
    logits = random_network(0, 2, 7).shifted_logits(points, torch.randn(40, 2).double())
    assert logits[0].isnan().all() and logits[1].isfinite().all()


def test_a_bias_for_each_row_stands_for_columns_that_never_change():
    whole, points = random_network(0, 5, 6), torch.randn(4, 5).double()
    first, rows = whole.weights[0], torch.tensor([3, 0, 3])
    biases = (whole.biases[0] + points[:, 3:] @ first[3:], whole.biases[1])
    part = Network((first[:3], whole.weights[1]), biases).take(rows)
    torch.testing.assert_close(part.logit(points[rows, None, :3]), whole.logit(points[rows, None]))


@pytest.mark.parametrize(
    "other",
    [
        module(4, 3),
        module(4, 5, 1, activation=nn.GELU),
        nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()),
        nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1)),
    ],
)
def test_other_modules_are_refused(other):
    with pytest.raises(ValueError, match="Expected"):
        Network.from_module(other)


@pytest.mark.parametrize("hidden", [(), (5,), (4, 3)])
def test_refits_judge_the_draws_in_turn_stacked_or_not(hidden):
    random = torch.Generator().manual_seed(0)
    networks = [random_network(seed, 3, *hidden) for seed in range(4)]
    networks = [n.rescaled(1, torch.randn(6, generator=random).double()) for n in networks]
    rows, refits = torch.tensor([5, 0, 0, 3]), Refits.of(networks, 6)
    targets, draws = torch.randn(12, 3, generator=random).double().split([4, 8])
    numbers = torch.randint(8, (4, 5), generator=random)
    each = [n.take(rows).logit_and_gradient(targets[:, None] + draws) for n in networks]
    logits, gradients = (torch.stack([each[s % 4][k][:, s] for s in range(8)], 1) for k in (0, 1))
    assert refits.can_stack(100)
    for some in (refits, replace(refits, stack=None)):
        noise = replace(Noise.isotropic(1, 3, torch.float64), refits=some).take(rows)
        torch.testing.assert_close(noise.logits(networks[0], targets, draws), logits)
        found = attempt_gradients(networks[0], noise, targets, draws[numbers], numbers)[1]
        torch.testing.assert_close(found, gradients.take_along_dim(numbers[..., None], 1))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_sampling_in_float32_keeps_every_sign(offset):
    network = replace(random_network(0, 3, 16, 16), activation="tanh")
    first = network.biases[0] - offset * network.weights[0].sum(0)
    network = replace(network, biases=(first, *network.biases[1:]))
    points, columns = offset + torch.zeros(2, 3).double(), torch.tensor([0, 2])
    random = torch.Generator().manual_seed(0)
    sizes = torch.logspace(-8, 0, 4000).double()
    values = offset + sizes * torch.randn(2, 2, 4000, generator=random).double()
    network = network.rescaled(1, -network.logit(points))
    exact = network.logits_with(points, columns, values)
    quick = replace(network, samples_in_float32=True).logits_with(points, columns, values)
    assert ((quick > 0) == (exact > 0))[exact.abs() > 1e-14].all()
    assert 1e-9 < (quick - exact).abs().max() < 1e-4
