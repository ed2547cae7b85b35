"""The whole DAG on the small config, with the docs' own data set and own method."""

import shutil

import pandas as pd
import pytest
from workflow.checkout import ROOT, Checkout

LIBRARY = "src/expect_recourse"
COLUMNS = "dataset,model,method,n,ra,air,air_sd,ac,ac_sd,violations,meets_target"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("workflow") / "a space")
    checkout.run("report_contents", "ct")
    return checkout


def table(checkout, name):
    return pd.read_csv(checkout.path / f"results/{name}.csv")


def computing(jobs):
    """The jobs that compute something, as opposed to tables and figures."""
    stages = ("prepare", "train", "find_plans", "evaluate", "run_moons", "l2o_rec", "l2o_speed")
    return {job for job in jobs if job.startswith(stages)}


def runs(*names):
    return {
        f"{stage}/{name.replace(' ', '/loans/nn/')}"
        for stage in ("find_plans", "evaluate")
        for name in names
    }


def test_the_promised_files_are_there(checkout):
    for name in ("table1", "table_actionable"):
        assert ",".join(table(checkout, name).columns) == COLUMNS
        assert r"\begin{tabular}" in (checkout.path / f"results/{name}.tex").read_text()
    assert ",".join(table(checkout, "claims").columns) == "claim,published,measured,verdict"
    assert "<td>EXPECT finds a plan" in (checkout.path / "results/html/claims.html").read_text()
    for name in ("figure1", "figure2", "figure3", "causes", "moves", "tradeoff", "theorem1"):
        assert (checkout.path / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (checkout.path / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_table_1_shows_the_papers_effect(checkout):
    methods = table(checkout, "table1").set_index("method")
    assert (methods["n"] == 40).all()
    assert (methods["ra"] == 1).all() and (methods["violations"] > 0.9).all()
    assert methods["air"]["wachter"] > 0.42 and 0.25 < methods["air"]["expect_released"] < 0.37


def test_the_causes_end_at_table_1(checkout):
    causes, measures = table(checkout, "causes"), ["n", "ra", "air", "ac"]
    last = causes[causes["kind"] == "difference"].groupby("method", sort=False)[measures].last()
    assert last.to_dict() == table(checkout, "table1").set_index("method")[measures].to_dict()
    assert len(causes) == 6 and causes["air"].is_unique
    assert causes["air"].iloc[-1] < causes["air"].iloc[-2] - 0.05


def test_the_actionable_table_is_what_the_stored_plans_give(checkout):
    methods = table(checkout, "table_actionable").set_index("method")
    assert list(methods.index) == ["nudge", "certified", "learned"]
    assert (methods["n"] == table(checkout, "models")["rejected"].item()).all()
    assert (methods["violations"] == 0).all() and (methods["ra"] > 0.9).all()
    assert methods["meets_target"]["certified"] == 1
    people = pd.read_parquet(checkout.path / "data/prepared/loans.parquet").iloc[:, :-1]
    plans = pd.read_parquet(checkout.path / "results/runs/actionable/loans/nn/nudge.plans.parquet")
    plans = plans[plans["status"] == "found"]
    change = plans.filter(like="target.").to_numpy() - people.loc[plans["row"]].to_numpy()
    assert abs(change).sum(1).mean() == pytest.approx(methods["ac"]["nudge"], rel=1e-4)
    assert abs(change[:, people.columns.get_loc("age")]).max() < 1e-6


def test_a_second_run_has_nothing_to_do_even_if_files_were_touched(checkout):
    with checkout.edited(f"{LIBRARY}/core/noise.py"):
        pass
    assert checkout.would_run("all") == set()


def test_editing_methods_reruns_only_those_methods(checkout):
    with checkout.edited(f"{LIBRARY}/methods/expect.py", "examples/pipeline/nudge.py"):
        jobs = checkout.would_run("all")
    assert computing(jobs) == runs("published expect_released", "actionable nudge") | {"run_moons"}
    assert "tabulate_published" in jobs and "plot_figure3" not in jobs


def test_restyling_reruns_only_figures(checkout):
    unused = [f"{LIBRARY}/{name}.py" for name in ("methods/baselines/gs", "paper/config")]
    with checkout.edited(f"{LIBRARY}/paper/figures/style.py", *unused):
        jobs = checkout.would_run("all")
    assert "plot_figure1" in jobs and all("plot" in job for job in jobs)


def test_a_changed_setting_reruns_only_what_reads_it(checkout):
    changes = ("methods={wachter: {cost_weight: 0.02}}", "tradeoff={rates: [0.2]}")
    jobs = checkout.would_run("all", "--config", *changes, "download_from=publisher")
    assert computing(jobs) == runs("published wachter", "tradeoff certified") | {"run_moons"}


def test_editing_the_evaluation_reruns_no_method(checkout):
    with checkout.edited(f"{LIBRARY}/evaluation/scores.py"):
        stages = {job.split("/")[0] for job in computing(checkout.would_run("all"))}
    assert stages == {"evaluate", "run_moons"}


def test_extended_adds_seeds_and_baselines_and_keeps_the_first_model(checkout):
    jobs = checkout.would_run("extended")
    assert {job for job in jobs if job.startswith("train/")} == {"train/loans/nn.seed1"}
    assert runs("published_seeds roar", "actionable_seeds learned", "sweep certified") <= jobs


def test_verify_fails_on_a_difference_and_names_only_that(checkout):
    reference = checkout.path / "results/reference"
    shutil.copytree(checkout.path / "results", reference)
    changed = table(checkout, "table1")
    changed.loc[0, "air"] += 0.1
    changed.to_csv(reference / "table1.csv", index=False)
    assert "results/table1.csv, line 2, air" in checkout.run("verify", succeeds=False)
    assert (checkout.path / "logs/verify.log").read_text().count(", line ") == 1


def test_a_mistyped_setting_stops_before_any_job(checkout):
    output = checkout.run("all", "--config", "methods={nudge: {margn: 1}}", succeeds=False)
    assert "methods.nudge.margn" in output and "Did you mean 'margin'?" in output
    assert "Traceback" not in output and "Building DAG" not in output


def test_a_truncated_raw_file_is_noticed_and_kept(checkout):
    raw = checkout.path / "data/raw/compas-scores-two-years.csv"
    raw.parent.mkdir()
    raw.write_text("id,name\n1,")
    output = checkout.run("data/prepared/compas.parquet", succeeds=False)
    assert "is truncated or changed" in output and raw.read_text() == "id,name\n1,"
    assert not (checkout.path / "data/prepared/compas.parquet").exists()


@pytest.mark.parametrize("example", ["own.yaml", "nudge.py"])
def test_the_docs_show_the_examples_that_ran(example):
    docs = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    assert (ROOT / "examples/pipeline" / example).read_text(encoding="utf-8") in docs
