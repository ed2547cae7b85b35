import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from expect_recourse.io.tables import read_table
from expect_recourse.io.writing import write_table

CLEAN = pd.DataFrame({"name": ["Zoë", "Lee, C"], "income": [3200, 12450], "debt": [0.45, -1.5]})


def read(tmp_path, content, **options):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        'name,income,debt\nZoë,3200,0.45\n"Lee, C",12450,-1.5',
        "\ufeffname;income;debt\r\nZoë;3200;0,45\r\nLee, C;12450;-1,5\r\n",
        "sep=;\nname;income;debt\nZoë;3.200,00;0,45\nLee, C;12.450;-1,5\n",
        "name\tincome\tdebt\nZoë\t3,200.0\t.45\nLee, C\t12,450\t-1.5\n",
        "In May\n\nname | income|debt \n Zoë | 3 200 | 0.45\n||\nLee, C|12 450|\u22121.5\n\n",
        'Refused,,,\nname,income,debt,\nZoë,3200,0.45,\n"Lee, C",12450,-1.5,\nTotal,15650,,\n',
        'Refused, May 2026\nname,income,debt\nZoë,3200,0.45\n"Lee, C",12450,-1.5',
    ],
)
@pytest.mark.filterwarnings("ignore:The last row holds totals")
def test_files_as_people_save_them(text, tmp_path):
    assert_frame_equal(read(tmp_path, text), CLEAN, check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;x\n", "'1.234' may have a decimal mark or a thousands mark"),
        ('a,b\n"1,234",x\n', "'1,234' may have"),
        ("a;b\n3.200;0,45\n12.450;1,5\n", "column 'a', '3.200' may have"),
        ("a;b\n" + "".join(f"2,{n};1\n" for n in range(100, 200)) + "2,30;1", "'2,100' may have"),
        ("a,a\n1,2\n", "Two columns are named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 2 has more cells than the header"),
        ("name,b\nZoë,1\n".encode("cp1252"), "not UTF-8"),
        ("name,b\nZoe,1\n".encode("utf-16-le"), "not UTF-8"),
        ("\n\n", "empty"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(content, message, tmp_path):
    with pytest.raises(ValueError, match=f"t.csv.*{message}"):
        read(tmp_path, content)


def test_options_settle_what_is_ambiguous(tmp_path):
    assert read(tmp_path, "a;b\n1.234;x\n", decimal=",")["a"].item() == 1234
    assert read(tmp_path, "a,b\né,1\n".encode("cp1252"), encoding="cp1252")["a"].item() == "é"


def test_codes_and_levels_stay_text_and_marks_are_missing_numbers(tmp_path):
    table = read(tmp_path, "zip,region,x\n00123,NA,n/a\n45000,EU,2\n")
    assert table[["zip", "region"]].to_numpy().tolist() == [["00123", "NA"], ["45000", "EU"]]
    assert table["x"].isna().tolist() == [True, False]


def test_a_lone_level_is_no_missing_number_and_a_gap_leaves_booleans(tmp_path):
    table = read(tmp_path, "degree,owner\nnone,TRUE\nnone,\nnone,false\n")
    assert table["degree"].tolist() == ["none"] * 3
    assert table["owner"].fillna("gap").tolist() == [True, "gap", False]


def test_a_workbook_with_a_title_and_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="May", startrow=2, startcol=1, index=False)
        pd.DataFrame(columns=["Refused"]).to_excel(book, sheet_name="May", index=False)
        CLEAN.to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"several sheets \(May, June\)"):
        read_table(tmp_path / "t.xlsx")
    assert_frame_equal(read_table(tmp_path / "t.xlsx", sheet="May"), CLEAN)


def test_text_in_a_workbook_may_have_either_decimal_mark(tmp_path):
    pd.DataFrame({"pay": ["2.800", 950], "id": ["a", "b"]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    with pytest.raises(ValueError, match="may have a decimal mark or a thousands mark"):
        read_table(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", decimal=",")["pay"].tolist() == [2800, 950]


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "{=1+1}", "@x", "-1+1", "http://x"], "n": -1})
    for name in ("t.csv", "t.xlsx"):
        write_table(table, tmp_path / name)
        assert_frame_equal(read_table(tmp_path / name), table)
    assert (tmp_path / "t.csv").read_text().splitlines()[:2] == ["'=a,n", "'=1+1,-1"]
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-1e15, 1e15, exclude_min=True, exclude_max=True), min_size=1, max_size=5))
def test_every_digit_survives_a_csv_file(tmp_path_factory, numbers):
    path = tmp_path_factory.getbasetemp() / "digits.csv"
    write_table(pd.DataFrame({"x": numbers, "y": "a"}), path)
    assert read_table(path)["x"].tolist() == numbers
