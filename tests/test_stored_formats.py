"""Files that release 0.1.0 wrote or read. tests/methods/test_learned.py opens its correction."""

from pathlib import Path

import pytest
import torch
from user.lending import TRAIN

import expect_recourse as er
from expect_recourse.paper.experiments.training import Trained

STORED = Path(__file__).with_name("stored")


def test_rules_of_format_1():
    features = er.Features.from_data(TRAIN, STORED / "rules_format_1.yaml")
    rules = features.to_frame()
    income = rules.loc["income", ["direction", "min", "max", "step", "scale", "noise"]]
    assert income.tolist() == ["up", 2000, 9000, 50, 1000, 200]
    assert rules.loc[["debt", "degree"], "cost"].tolist() == [2, 3]
    assert rules.loc[["degree", "housing"], "levels"].tolist() == [
        ["none", "school", "college"],
        ["own", "rent"],
    ]
    assert features.columns["schooling"].links == {"dependents": 0.5}
    assert features.covariance.to_numpy().tolist() == [[40000, 2], [2, 0.01]]
    assert "age" not in features.columns


def test_a_pipeline_model_of_format_1():
    trained = Trained.load(STORED / "pipeline_model_format_1.safetensors")
    logits = trained.module(torch.tensor([0, 0.5, 1], dtype=torch.float64)).tolist()
    assert logits == pytest.approx([0.13298626733358188, 0.47582549627593107])
    assert trained.test_rows.tolist() == [9, 12, 13, 21, 23, 26, 30, 31, 34, 39]
    assert len(trained.train_rows) == 30
