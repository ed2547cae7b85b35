"""What goes into the command comes out of it, and what is too large is refused at once."""

import datetime
import decimal
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import skops.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from typer.testing import CliRunner
from user.lending import TRAIN, features, fit, model, refused

import expect_recourse as er
from expect_recourse.io.writing import write_table
from expect_recourse.user.cli import app

PEOPLE = pd.concat(
    [refused(model(), 2), TRAIN[model().predict(TRAIN) == 1].head(1)], ignore_index=True
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.head(100).to_csv("train.csv", index=False)
    Path("rules.yaml").write_text("income: {direction: up, max: 9000}")
    skops.io.dump(model(), "m.skops")


def advise(people, out, options="--reference train.csv", code=0):
    command = f"advise m.skops {people} --rules rules.yaml -o {out} {options}"
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


TEXT = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1) | st.sampled_from(
    [
        "12E3",
        "+4915100000000",
        "00123",
        "1.10",
        "1,5",
        "none",
        "NA",
        "TRUE",
        "=1+1",
        "'=1",
        "a\nb",
        " x ",
        "01/02/2024",
    ]
)
TYPED = [
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**14), 10**14),
    st.booleans(),
    st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)).map(pd.Timestamp),
]


def column(cells):
    return st.lists(cells | st.none(), min_size=len(PEOPLE), max_size=len(PEOPLE))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@settings(
    max_examples=12,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_every_cell_that_no_plan_changed_comes_back_equal(suffix, data):
    kinds = [TEXT.filter(str.strip)] * 3 + TYPED * (suffix in ("xlsx", "parquet"))
    others = {
        f"c{j}": pd.Series(data.draw(column(kind)), dtype=object) for j, kind in enumerate(kinds)
    }
    table = PEOPLE.assign(**others)
    write_table(table, f"in.{suffix}")
    advise(f"in.{suffix}", f"out.{suffix}")
    back = er.read_table(f"out.{suffix}", as_typed=True)
    for name in others:
        assert back[name].isna().tolist() == table[name].isna().tolist()
        assert back[name].dropna().tolist() == table[name].dropna().tolist()
    back = er.read_table(f"out.{suffix}", decimal=".")
    pd.testing.assert_frame_equal(
        back[list(TRAIN)].drop(columns="income"), PEOPLE.drop(columns="income")
    )
    assert (back["income"] != PEOPLE["income"]).tolist() == [True, True, False]


def test_what_excel_cannot_hold_goes_in_as_text():
    ids = pa.array([1234567890123456789, None, 1234567890123456791])
    debts = [decimal.Decimal(str(value)) for value in PEOPLE["debt"]]
    table = pa.table(
        PEOPLE.assign(debt=debts, at=pd.Timestamp("2024-01-01 09:00", tz="Europe/Paris"))
    )
    pq.write_table(table.append_column("id", ids).replace_schema_metadata(), "in.parquet")
    assert "2 found" in advise("in.parquet", "out.xlsx")
    back = er.read_table("out.xlsx", as_typed=True)
    assert back["id"][[0, 2]].tolist() == ["1234567890123456789", "1234567890123456791"]
    assert back["at"][0] == "2024-01-01 09:00:00+01:00"
    advise("in.parquet", "out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == ids.to_pylist()
    assert pq.read_table("out.parquet")["debt"].to_pylist() == debts


def test_a_number_in_a_workbook_keeps_its_value_and_a_hidden_sheet_is_passed_over():
    book = openpyxl.Workbook()
    for row in (["ratio", "mixed"], [1.125, "0,5"], [2.375, 1.125], [3.0, "1,125"]):
        book.active.append(row)
    lists = book.create_sheet("lists")
    lists.sheet_state = "hidden"
    for row in (["a", "b"], [1, 2]):
        lists.append(row)
    book.save("t.xlsx")
    for mark in (None, ","):
        table = er.read_table("t.xlsx", decimal=mark)
        assert table.to_numpy().T.tolist() == [[1.125, 2.375, 3], [0.5, 1.125, 1.125]]


@pytest.mark.parametrize(
    "levels", [["none", "1", "2"], ["1.1", "1.10", "2.0"], ["+1", "1", "-1"], ["NA", "01", "1"]]
)
def test_levels_are_matched_as_typed(levels):
    train = TRAIN.assign(
        degree=TRAIN["degree"].map(dict(zip(["none", "school", "college"], levels, strict=True)))
    )
    lender = fit(LogisticRegression(), None, OneHotEncoder(handle_unknown="ignore"), train)
    skops.io.dump(lender, "m.skops")
    train.to_csv("train.csv", index=False)
    (people := PEOPLE.assign(degree=levels)).to_csv("in.csv", index=False)
    advise("in.csv", "out.csv")
    back = pd.read_csv("out.csv", dtype={"degree": str}, keep_default_na=False)
    assert back["degree"].tolist() == levels
    np.testing.assert_allclose(back["score_before"], lender.predict_proba(people)[:, 1])


def test_only_a_column_that_is_needed_must_be_clear():
    TRAIN.head(100).assign(products="1,200").to_csv("train.csv", index=False)
    PEOPLE.assign(products="1,200").to_csv("in.csv", index=False)
    assert "2 found" in advise("in.csv", "out.csv")
    PEOPLE.assign(income="2,300").to_csv("in.csv", index=False)
    assert "column 'income', '2,300' may have a decimal mark" in advise("in.csv", "out.csv", code=1)


def test_whole_numbers_fractions_and_a_gap_in_one_column_go_into_parquet():
    debts = ["1", "", "0.95", *["0.9"] * (len(PEOPLE) - 3)]
    PEOPLE.assign(debt=debts).to_csv("in.csv", index=False)
    advise("in.csv", "out.parquet")
    back = pd.read_parquet("out.parquet")["debt"]
    assert back.dtype == float and back.isna().tolist() == [debt == "" for debt in debts]


def test_long_results_are_the_same_block_by_block(monkeypatch):
    TRAIN.head(23).to_csv("in.csv", index=False)
    advise("in.csv", "whole.csv")
    monkeypatch.setattr("expect_recourse.io.writing._ROWS_AT_ONCE", 5)
    monkeypatch.setattr("expect_recourse.user.results._TEXTS_AT_ONCE", 4)
    advise("in.csv", "blocks.csv")
    assert Path("blocks.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_with_decimal_commas_the_output_can_be_audited_with_the_same_options():
    Path("rules.yaml").write_text("debt: {direction: down}")
    for name, table in (("train.csv", TRAIN), ("in.csv", PEOPLE.assign(debt=1.125))):
        table.to_csv(name, sep=";", decimal=",", index=False)
    advise("in.csv", "out.csv", "--reference train.csv --decimal ,")
    assert er.read_table("out.csv", decimal=",")["debt"].between(0, 1.125).all()


def test_someone_called_total_stays_and_a_row_of_totals_is_reported():
    table = PEOPLE.assign(name=["Ann", "Bo", "Total"])[["name", *PEOPLE]]
    table.to_csv("in.csv", index=False)
    assert "for 3 applicants" in advise("in.csv", "out.csv")
    with Path("in.csv").open("a") as file:
        file.write(f"Total,{table['income'].sum()},,,,,,\n")
    output = advise("in.csv", "out.csv")
    assert "for 3 applicants" in output and "last row holds totals" in output


def test_the_command_needs_no_reference_data():
    Path("rules.yaml").write_text(
        "income: {direction: up, min: 1500, max: .inf, range: [1500, 9000]}"
    )
    PEOPLE.to_csv("in.csv", index=False)
    assert "2 found" in advise("in.csv", "out.csv", "")


def test_a_private_file_stays_private():
    PEOPLE.to_csv("in.csv", index=False)
    Path("out.xlsx").touch(0o600)
    advise("in.csv", "out.xlsx")
    assert Path("out.xlsx").stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_written_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr(er, "advise", lambda *_, **__: pytest.fail("The search began."))
    PEOPLE.assign(notes="x" * 40_000).to_csv("in.csv", index=False)
    assert "32,767 letters" in advise("in.csv", "out.xlsx", code=1)
    assert "no folder" in advise("in.csv", "in.csv/out.csv", code=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: type("Usage", (), {"free": 900}))
    assert "900 free" in advise("in.csv", "out.csv", code=1)


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save("big.xlsx")


def packed_workbook():
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 2**28 + b" ")


def repeated_text():
    codes = pa.DictionaryArray.from_arrays(np.zeros(10**6, "int8"), ["x" * 5000])
    pq.write_table(pa.table({"a": codes}), "big.parquet", store_schema=False)


def aliases():
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    Path("big.yaml").write_text("\n".join(["a0: &a0 [x]", *lines]))


OVERSIZED = {
    "rows": lambda: pq.write_table(pa.table({"a": np.zeros(6 * 10**6, "int8")}), "big.parquet"),
    "text": repeated_text,
    "far cell": far_cell,
    "packed": packed_workbook,
    "ragged": lambda: Path("big.csv").write_text("a," * 20_000 + "b\n" + "1,2\n" * 20_000),
    "aliases": aliases,
    "endless": lambda: Path("big.yaml").write_text("a: &a [*a]"),
    "deep": lambda: Path("big.yaml").write_text("a: " + "[" * 5000 + "]" * 5000),
    "long": lambda: Path("big.yaml").write_text("a: 1\n" * 300_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_small_file_that_is_huge_gets_a_short_refusal_within_a_gigabyte():
    for name, write in OVERSIZED.items():
        write()
        (file,) = Path().glob("big.*")
        file.rename(f"oversized {name}{file.suffix}")
    code = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from expect_recourse.io.tables import read_table
from expect_recourse.user.schema.rules import read_rules
for name in sys.argv[1:]:
    try:
        (read_rules if name.endswith("yaml") else read_table)(name)
    except ValueError as error:
        print(" ".join(str(error).split()))
"""
    variables = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    files = sorted(Path().glob("oversized *"))
    lines = subprocess.check_output([sys.executable, "-c", code, *files], env=variables, text=True)
    for file, line in zip(files, lines.splitlines(), strict=True):
        assert line.startswith(file.name) and len(line) < 300
        assert any(cause in line for cause in ("limit", "more than 20,000", "too deeply"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.to_dict("list"),
        lambda table: table.to_dict("records"),
        lambda table: table.to_numpy(),
        lambda table: table.to_numpy().tolist(),
        lambda table: table.to_records(index=False),
        pa.table,
        pytest.param(
            lambda table: __import__("polars").from_pandas(table), marks=pytest.mark.heavy
        ),
    ],
)
def test_tables_of_other_kinds(convert):
    expected = er.advise(model(), PEOPLE, features()).targets
    advice = er.advise(model(), convert(PEOPLE), features())
    pd.testing.assert_frame_equal(advice.targets, expected)
    assert er.audit(model(), convert(PEOPLE), convert(expected), features(), draws=10)[
        "valid"
    ].all()


def test_one_person_as_a_dict_or_a_series_and_reference_data_as_an_array():
    expected = er.advise(model(), PEOPLE[1:2], features()).words.item()
    for person in (PEOPLE.loc[1], PEOPLE.loc[1].to_dict()):
        assert er.advise(model(), person, features()).words.item() == expected
    rows = TRAIN[["income", "debt"]].to_numpy()
    lender = LogisticRegression().fit(rows, rows[:, 0] > 4000)
    plans = er.advise(lender, rows[:9], er.Features.from_data(rows, [0])).targets
    assert lender.predict(plans.to_numpy()).all()
    with pytest.raises(TypeError, match=r"not builtins\.str"):
        er.advise(model(), "people.csv", features())
