"""A model answers from its file as it does in Python, or the command asks."""

from pathlib import Path

import lightgbm
import numpy as np
import pytest
import skops.io
import torch
import xgboost
from models import heavy_zoo, zoo
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression
from torch import nn
from typer.testing import CliRunner
from user.lending import LABELS, NUMBERS, TRAIN, fit

import expect_recourse as er
from expect_recourse.user.cli import app

TABLE = TRAIN[NUMBERS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.yaml").write_text("income: {direction: up, max: 9000, step: 50}")


def advise(model, options="", table=TABLE, code=0):
    table.to_csv("train.csv", index=False)
    table.head(12).to_csv("people.csv", index=False)
    command = f"advise {model} people.csv --rules rules.yaml --reference train.csv -o plans.csv"
    result = CliRunner().invoke(app, f"{command} {options}", catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def scores():
    return er.read_table("plans.csv")["score_before"]


def test_a_cut_off_on_default_for_all_or_from_a_column():
    skops.io.dump(model := fit(LogisticRegression(), labels=1 - LABELS), "m.skops")
    words = "Approved means that the probability of class 1 is at most 0.08"
    assert words in advise("m.skops", "--approve none 0.08 --html p.html", TRAIN)
    assert words in Path("p.html").read_text()
    command = "audit m.skops people.csv plans.csv --rules rules.yaml --reference train.csv"
    audit = CliRunner().invoke(app, f"{command} -o a.csv --html a.html --approve none 0.08")
    assert words in audit.output and words in Path("a.html").read_text()

    table = TRAIN.assign(limit=np.where(TRAIN.index % 2, 0.05, 0.4))
    advise("m.skops", "--approve none limit", table)
    plans = er.read_table("plans.csv").query("status == 'found'")
    default = model.predict_proba(plans)[:, 1]
    assert (default <= plans["limit"]).all() and default.max() > 0.1


def test_lightgbms_labels_are_asked_for_where_they_matter():
    labels = 2 - LABELS  # 1 is good
    model = zoo.lightgbm().fit(TABLE, labels)
    model.booster_.save_model("m.txt")
    assert "--classes" in advise("m.txt", "--favourable 1", code=1)
    assert "column 'risk'" in advise("m.txt", table=TABLE.assign(risk=labels), code=1)
    assert "Set favourable" in advise("m.txt", "--classes 1,2", code=1)
    assert "has the classes [0, 1]" in advise("m.txt", "--classes 1,2,3 --favourable 1", code=1)
    advise("m.txt", "--classes 1,2 --favourable 1")
    np.testing.assert_allclose(scores(), model.predict_proba(TABLE.head(12))[:, 0])


@pytest.mark.parametrize("mark", [-999, 0])
@pytest.mark.parametrize("bare", [False, True])
def test_xgboosts_mark_for_a_missing_value_is_asked_for_where_it_matters(mark, bare):
    table = TABLE.assign(schooling=TABLE["schooling"].mask(TABLE.index % 3 == 0, mark))
    model = zoo.xgboost(missing=mark).fit(table, LABELS)
    (model.get_booster() if bare else model).save_model("m.json")
    assert "--missing" in advise("m.json", table=table, code=1)
    assert "read as: trees" in advise("m.json", f"--missing {mark}", table)
    np.testing.assert_allclose(scores(), model.predict_proba(table.head(12))[:, 1], atol=1e-6)


def test_empty_cells_in_one_column_do_not_hide_a_mark_in_another():
    table = zoo.GAPPY[NUMBERS].fillna({"income": -999})
    zoo.xgboost(missing=-999).fit(table, LABELS).save_model("m.json")
    assert "missing values in 'income'" in advise("m.json", table=table, code=1)


def test_lightgbms_ordered_category_of_numbers_from_a_csv_file():
    model = zoo.lightgbm().fit(TABLE.astype(zoo.YEARS), LABELS)
    model.booster_.save_model("m.txt")
    advise("m.txt")
    np.testing.assert_allclose(scores(), model.predict_proba(TABLE[:12].astype(zoo.YEARS))[:, 1])


def test_xgboost_with_empty_cells_needs_no_mark():
    zoo.xgboost().fit(zoo.GAPPY[NUMBERS], LABELS).save_model("m.ubj")
    assert "read as: trees" in advise("m.ubj", table=zoo.GAPPY[NUMBERS])


@pytest.mark.parametrize("saved", ["xgboost", "xgboost booster", "lightgbm"])
def test_early_stopping_gives_one_answer_in_python_and_from_a_file(saved):
    noise = np.random.default_rng(0).integers(0, 2, 100)
    held_out = [(TABLE[:100], np.where(np.arange(100) % 3, LABELS[:100], noise))]
    if saved == "lightgbm":
        stop = [lightgbm.early_stopping(5, verbose=False)]
        model = zoo.lightgbm().fit(TABLE, LABELS, eval_set=held_out, callbacks=stop).booster_
        own, path = model.predict(TABLE.head(12)), "m.txt"
    else:
        model = xgboost.XGBClassifier(early_stopping_rounds=5, n_jobs=1)
        model.fit(TABLE, LABELS, eval_set=held_out, verbose=False)
        own, path = model.predict_proba(TABLE.head(12))[:, 1], "m.json"
        if saved == "xgboost booster":
            best, model = own, model.get_booster()
            own = model.predict(xgboost.DMatrix(TABLE.head(12)))
            assert np.abs(own - best).max() > 0.01
    model.save_model(path)
    assert "read as: trees" in advise(path)
    in_python = er.advise(model, TABLE.head(12), er.Features.from_data(TABLE, "rules.yaml"))
    assert in_python.reading.kind == "trees"
    np.testing.assert_allclose([scores(), in_python.summary["score_before"]], [own] * 2, atol=1e-6)


def test_an_xgboost_regressor_stays_one():
    (model := zoo.xgboost(xgboost.XGBRegressor).fit(TABLE, zoo.POINTS)).save_model("m.json")
    assert "approve=" in advise("m.json", code=1)
    advise("m.json", "--approve 620 none")
    np.testing.assert_allclose(scores(), model.predict(TABLE.head(12)), rtol=1e-6)


def test_linear_layers_side_by_side_get_nothing_between_them():
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Linear(5, 4), nn.Linear(4, 4), nn.ReLU(), nn.Dropout(), nn.Linear(4, 1)
    )
    module[0].weight.data /= torch.tensor(zoo.SCALED[1]).float()
    save_file(module.state_dict(), "m.safetensors", {"activation": "relu"})
    advise("m.safetensors", "--output logit")
    own = module.eval()(torch.tensor(TABLE.head(12).to_numpy()).float()).sigmoid()
    np.testing.assert_allclose(scores(), own.detach()[:, 0], atol=1e-6)


@pytest.mark.heavy
def test_catboosts_file_keeps_its_labels_categories_and_cut_off():
    model = heavy_zoo.catboost(
        TRAIN, np.where(LABELS, "good", "bad"), cat_features=["housing", "degree"]
    )
    model.set_probability_threshold(0.9)
    model.save_model("m.cbm")
    assert "Set favourable" in advise("m.cbm", table=TRAIN, code=1)
    assert "read as: trees" in advise("m.cbm", "--favourable good", TRAIN)
    plans = er.read_table("plans.csv")
    assert (plans["status"] == "already_approved").tolist() == (
        model.predict(TRAIN[:12]) == "good"
    ).tolist()
    assert set(model.predict(plans.query("status == 'found'")[list(TRAIN)])) == {"good"}


@pytest.mark.heavy
def test_an_onnx_file():
    entry = zoo.built("onnx with named inputs")
    Path("m.onnx").write_bytes(entry.model.SerializeToString())
    assert "own predict gives class 'good'" in advise("m.onnx", "--favourable good", TRAIN)
    np.testing.assert_allclose(scores(), entry.answer(TRAIN.head(12))[0], atol=1e-5)


@pytest.mark.heavy
@pytest.mark.parametrize("rows", [None, 1])
def test_an_onnx_network_as_torch_exports_it(rows):
    from onnx import TensorProto, helper, numpy_helper

    weight, bias = np.float32([[1 / 700], [0], [0], [0], [0]]), np.float32([-6])
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", "w", "b"], ["z"])],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [rows, 5])],
        [helper.make_tensor_value_info("z", TensorProto.FLOAT, [rows, 1])],
        [numpy_helper.from_array(weight, "w"), numpy_helper.from_array(bias, "b")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    Path("m.onnx").write_bytes(model.SerializeToString())
    if rows:
        assert "dynamic first axis" in advise("m.onnx", code=1)
    else:
        advise("m.onnx")
        expected = 1 / (1 + np.exp(6 - TABLE["income"].head(12) / 700))
        np.testing.assert_allclose(scores(), expected, atol=1e-5)


@pytest.mark.parametrize(
    "name",
    ["m.json", "m.txt", *(pytest.param(n, marks=pytest.mark.heavy) for n in ("m.cbm", "m.onnx"))],
)
def test_a_damaged_file_is_a_message(name):
    Path(name).write_text("not a model")
    assert f"Cannot load the model {name}" in advise(name, code=1)
