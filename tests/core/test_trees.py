from dataclasses import replace

import numpy as np
import pytest
import torch

from expect_recourse.core.trees import Ensemble, Split, Tree

INPUTS, CODED = 4, 3


def random_tree(random, depth):
    if depth == 0 or random.random() < 0.1:
        return random.normal()
    feature = int(random.integers(INPUTS))
    test = random.random(5) < 0.5 if feature == CODED else round(random.normal(), 1)
    sides = (random_tree(random, depth - 1) for _ in "lr")
    return Split(feature, test, random.random() < 0.5, *sides)


def walk(node, point):
    while isinstance(node, Split):
        x = point[node.feature]
        if np.isnan(x):
            is_left = node.missing_left
        else:
            is_left = node.test[int(x)] if node.feature == CODED else x <= node.test
        node = node.left if is_left else node.right
    return node


def forest(random, count, missing=np.nan):
    roots = [random_tree(random, 6) for _ in range(count)]
    ensemble = Ensemble.of((Tree.grown(root, lambda node: node) for root in roots), missing=missing)
    return roots, ensemble.behind(torch.eye(INPUTS).double(), np.zeros((2, INPUTS)))


def random_points(random, count):
    """Many lie on a split. The first row's are close together."""
    points = (random.normal(size=(2, count, INPUTS)) * np.array([0.1, 1])[:, None, None]).round(1)
    points[..., CODED] = random.integers(5, size=(2, count))
    return points


@pytest.mark.parametrize(
    ("trees", "count"), [(1, 1), (520, 3), (20, 64), (9, 65), (9, 127), (5, 1030)]
)
@pytest.mark.parametrize("mark", [np.nan, 0.1])
def test_a_group_of_points_gets_what_each_would_alone(trees, count, mark):
    random = np.random.default_rng(count)
    (roots, model), points = forest(random, trees, mark), random_points(random, count)
    seen = np.where(points == mark, np.nan, points)
    expected = [[sum(walk(root, point) for root in roots) for point in row] for row in seen]
    np.testing.assert_allclose(model.logit(torch.tensor(points)), expected, atol=1e-12)


@pytest.mark.parametrize("draws", [1, 16, 63, 200])
def test_a_rows_sums_do_not_depend_on_its_neighbours_to_the_last_digit(draws):
    random = np.random.default_rng(draws)
    (_, model), points = forest(random, 30, 0.1), random_points(random, 20 * draws)
    model = replace(model, offsets=torch.tensor([[0.0] * 4, [0.25, 0, 0, 0]]).double())
    model = model.take(torch.tensor([0] * 36 + [1, 1, 0, 1]))
    points = torch.tensor(points).view(40, draws, INPUTS)
    given = points[:, 0], torch.tensor([0, 2]), points[..., [0, 2]].mT
    alone = [
        model.take(slice(row, row + 1)).logits_with(given[0][[row]], given[1], given[2][[row]])
        for row in range(40)
    ]
    assert model.logits_with(*given).equal(torch.cat(alone))


def test_a_profile_is_the_mean_logit_along_a_line():
    random = np.random.default_rng(0)
    (_, model), points = forest(random, 20), torch.tensor(random_points(random, 8))
    columns, values = torch.tensor([0, 2]), torch.arange(-30, 31).double().expand(2, 2, -1) / 10
    profiles = model.profiles(points, columns, values)
    for k, column in enumerate(columns):
        varied = points[:, None].repeat(1, values.shape[2], 1, 1)
        varied[..., column] = values[:, k, :, None]
        torch.testing.assert_close(profiles[:, k].diff(), model.logit(varied).mean(2).diff())
