"""A new model library is one file, outside the package."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from user.lending import RULES, TRAIN, failure_rates

import expect_recourse as er

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/points_reader.py"
PointsTable = runpy.run_path(str(EXAMPLE))["PointsTable"]
FEATURES = er.Features.from_data(TRAIN, {name: RULES[name] for name in ("income", "debt")})
POINTS = {"income": 0.1, "debt": -200, "age": 2}


def test_its_model_is_read_exactly():
    model = PointsTable(POINTS)
    advice = er.advise(model, TRAIN.head(10), FEATURES, approve=(620, None))
    assert (advice.reading.kind, advice.reading.solver) == ("linear", "clipped linear")
    assert (model.total(advice.targets) >= 620).all()


def test_the_command_finds_it_by_an_entry_point(tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (installed := tmp_path / "points-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: points\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[expect_recourse.readers]\np = points_reader\n")
    (tmp_path / "m.points").write_text("income=0.1\ndebt=-200")
    (tmp_path / "rules.yaml").write_text("income:")
    TRAIN.head(20).to_csv(tmp_path / "t.csv", index=False)
    words = "advise m.points t.csv --rules rules.yaml --reference t.csv -o o.csv --approve 300 none"
    program = [sys.executable, "-c", "from expect_recourse.user.cli import app; app()"]
    variables = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT / 'src'}"}
    output = subprocess.check_output([*program, *words.split()], cwd=tmp_path, env=variables)
    assert b"read as: linear" in output


def test_a_form_that_differs_from_the_original_certifies_nothing_and_is_reported():
    model, done = PointsTable(POINTS), []
    model.total = lambda people: PointsTable(POINTS).total(people).clip(upper=people["income"] / 11)
    advice = er.advise(model, TRAIN.head(10), FEATURES, approve=(620, None), progress=done.append)
    assert (advice.reading.kind, advice.reading.solver) == ("called", "gradient-free")
    assert "other answers" in advice.reading.why and sum(done) == 10

    def approves(people):
        return (model.total(people) >= 620).astype(float)

    assert failure_rates(approves, advice.targets).max() <= 0.115
    targets = TRAIN.head(10).assign(income=6900)
    report = er.audit(model, TRAIN.head(10), targets, FEATURES, approve=(620, None))
    np.testing.assert_allclose(report["invalidation"], failure_rates(approves, targets), atol=0.04)
    with pytest.raises(ValueError, match=r"Wachter needs the model's gradient.*other answers"):
        er.advise(model, TRAIN.head(10), FEATURES, approve=(620, None), method="wachter")


def test_the_docs_show_the_example_that_ran():
    assert EXAMPLE.read_text(encoding="utf-8") in (ROOT / "docs/models.md").read_text("utf-8")
