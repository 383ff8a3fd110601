"""The one table reader: untidy files read as the clean one does, and ambiguous ones are refused."""

import csv
import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ozgym.files.cells import number_in
from ozgym.files.reader import read_table
from ozgym.files.text import read_text

CLEAN = "town,rain fall\nGenève,1.5\nNA,-2\n007,0.25\nNone,1200\n"
TOWNS, RAIN = ["Genève", "NA", "007", "None"], [1.5, -2, 0.25, 1200]


def contents_of(path):
    table = read_table(path, names=["town", "rain fall"])
    (codes,), towns = table.labels(table.column("town"))
    return [towns[code] for code in codes], table.numbers(table.column("rain_fall")).tolist()


def written(folder, text, encoding="utf-8"):
    (path := folder / "table.csv").write_bytes(text.encode(encoding))
    return path


def workbook(folder, merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
    book.save(path := folder / "table.xlsx")
    return path


UNTIDY = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "header case and spaces": CLEAN.replace("town,rain fall", " TOWN , Rain  Fall "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\nNA", "\n\n  \n,\nNA") + "\n\n",
    "title": "Rain by town\n\n" + CLEAN,
    "title with a comma": "Rain, by town\n" + CLEAN.replace(",", ";"),
    "export details": "Exported,Monday\nBy,the office\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "separate accents": CLEAN.replace("è", "e\u0300"),
    "thousands": CLEAN.replace("1200", '"1,200.00"'),
    "thousands with points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200,0"),
    "thousands with spaces": CLEAN.replace("1200", "1\xa0200"),
    "currency": CLEAN.replace("1.5", "$1.50").replace("-2", "-$2").replace("1200", "1'200 $"),
    "fractions and signs": CLEAN.replace("1.5", "3 / 2").replace("0.25", "25%").replace("-", "−"),
}


@pytest.mark.parametrize("text", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_reads_as_the_clean_one(tmp_path, text):
    assert contents_of(written(tmp_path, text)) == (TOWNS, RAIN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_without_remark(tmp_path, encoding, recwarn):
    assert contents_of(written(tmp_path, CLEAN, encoding)) == (TOWNS, RAIN)
    assert read_text(written(tmp_path, "S..G\n", encoding)) == "S..G\n"
    assert not recwarn


@pytest.mark.parametrize("town", ["Genève", "año", "“€”"])
def test_a_windows_code_page_is_named(tmp_path, town):
    with pytest.warns(UserWarning, match="read as Windows-1252"):
        found = contents_of(written(tmp_path, CLEAN.replace("Genève", town), "cp1252"))
    assert found == ([town, *TOWNS[1:]], RAIN)


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_into_a_file_decides_its_encoding(tmp_path, encoding):
    text = "plain words\n" * 30_000 + "Genève\n"
    assert read_text(written(tmp_path, text, encoding)) == text


def test_a_workbook_with_notes_a_title_and_a_margin(tmp_path):
    rows = [[None, *row] for row in [("Town", "Rain fall"), *zip(TOWNS, RAIN, strict=True), (12, "1/4")]]
    path = workbook(tmp_path, notes=[["Read me", "first"]], data=[["Rain"], [], *rows])
    assert contents_of(path) == ([*TOWNS, "12"], [*RAIN, 0.25])


DATA = [("town", "rain fall"), *zip(TOWNS, RAIN, strict=True)]


def test_hidden_sheets_and_a_list_of_the_columns_are_passed_over(tmp_path, recwarn):
    about = [("column", "meaning"), ("town", "where"), ("rain fall", "how much")]
    path = workbook(tmp_path, hidden=["old"], old=[DATA[0], ("a", 1)], empty=[], about=about, data=DATA)
    assert contents_of(path) == (TOWNS, RAIN)
    assert read_table(path).header == ["town", "rain fall"]
    assert not recwarn


def test_a_choice_between_sheets_is_told(tmp_path):
    with pytest.warns(UserWarning, match="reading sheet 'May', not 'June'"):
        assert contents_of(workbook(tmp_path, May=DATA, June=DATA[:2])) == (TOWNS, RAIN)


def test_a_merged_cell_counts_in_each_row_and_a_note_may_stand_beside(tmp_path):
    rows = [["Rain"], DATA[0], ("a", 1, None, "check this"), (None, 2), ("b", 3)]
    path = workbook(tmp_path, merged=["A1:B1", "A3:A4"], data=rows)
    assert contents_of(path) == (["a", "a", "b"], [1, 2, 3])


def test_a_failed_formula_does_not_pass_for_an_empty_cell(tmp_path):
    with pytest.raises(ValueError, match=r"row 6.*'#DIV/0!' is not a finite number"):
        read_table(workbook(tmp_path, data=[*DATA, ("a", "#DIV/0!")])).numbers(1, empty=0.0)


@pytest.mark.parametrize(
    ("text", "names", "header"),
    [
        ("Rents, Leeds\n\nx,y\n1,2\n3,4\n", [], ["x", "y"]),
        ("x,y\n\n1,2\n3,4\n", [], ["x", "y"]),
        ("x,,y\n1,a,2\n3,b,4\n", ["y"], ["x", "", "y"]),
        ("discount,0.9\nstart,b\n,a,b\na,0,1\nb,1,0\n", [], ["", "a", "b"]),
    ],
)
def test_the_header_is_told_from_rows_as_full(tmp_path, text, names, header):
    table = read_table(written(tmp_path, text), names)
    assert (table.header, len(table)) == (header, 2)


@pytest.mark.parametrize(("thousands", "separator"), [(",", "\t"), (".", ";")])
def test_millions_in_a_column_settle_its_thousands(tmp_path, thousands, separator):
    text = "town;people\na;950\nb;12_500\nc;1_300_000\n".replace("_", thousands).replace(";", separator)
    assert read_table(written(tmp_path, text)).numbers(1).tolist() == [950, 12_500, 1_300_000]


def test_labels_stay_as_typed_far_below_rows_that_look_like_numbers(tmp_path):
    table = read_table(written(tmp_path, "id,x\n" + "7,1\n" * 200 + "007,1\n7.0,1\n"), text=["id"])
    assert table.labels(0)[1] == ["7", "007", "7.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("1200", '"1,200"'),
            r"row 5, column 'rain fall': '1,200' is ambiguous; write 1200 or 1.2",
        ),
        ("town;rain fall\na;1,5\nb;1.200\n", r"row 3.*'1.200' is ambiguous"),
        ("town;rain fall\na;950\nb;1.200\n", r"row 3.*'1.200' is ambiguous"),
        ("Title\n\n" + CLEAN.replace("NA,-2", "\nNA,lots"), r"row 6.*'lots' is not a finite number"),
        (CLEAN.replace("1200", '"$1,200"'), r"row 5.*'\$1,200' is ambiguous"),
        (CLEAN.replace("1200", '"1,20,0"'), r"row 5.*'1,20,0' is not a finite number"),
        (CLEAN.replace("1200", "12$00"), r"row 5.*is not a finite number"),
        (CLEAN.replace("1.5", "$1.5").replace("1200", "€9"), r"row 5.*€9 is among amounts in \$"),
        pytest.param(CLEAN.replace("-2", "1" * 99_999 + "x"), "row 3.*not a finite", id="long digits"),
        ("town;rain fall;section\na;0,5;1.1\nb;1.200;1.2\n", r"row 3.*'1.200' is ambiguous"),
        (CLEAN.replace("-2", "1½"), r"row 3.*'1½' is not a finite number"),
        (CLEAN.replace("-2", "10²"), r"row 3.*'10²' is not a finite number"),
        (CLEAN.replace("-2", "1/0"), r"row 3.*'1/0' is not a finite number"),
        (CLEAN.replace("-2", "inf"), r"row 3.*'inf' is not a finite number"),
        (CLEAN.replace("-2", ""), r"row 3.*empty"),
        (CLEAN.replace("NA", ""), r"row 3, column 'town'.*empty"),
        (CLEAN.replace("0.25", "0,25"), r"row 4.*'25' has no name above it"),
        (CLEAN + "a,1\n" * 200 + "b,0,25\n", r"line 206.*separators"),
        (CLEAN.replace("NA", '"NA'), "quotes"),
        (CLEAN.replace("NA", "N\0A"), "row 3.*NUL"),
        (CLEAN.replace("rain fall", "rain fell"), "no column 'rain_fall'.*did you mean 'rain fell'"),
        ("town,town,rain fall\na,b,1\n", "2 columns are named 'town'"),
        ("town,rain fall\n", "holds no table"),
        ("", "holds no table"),
    ],
)
def test_an_error_names_the_file_the_row_and_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=r"table\.csv.*" + message):
        contents_of(written(tmp_path, text))


def test_a_fraction_that_a_spreadsheet_made_a_date_is_explained(tmp_path):
    path = workbook(tmp_path, data=[["town", "rain fall"], ["a", datetime.date(2024, 1, 4)]])
    with pytest.raises(ValueError, match=r"row 2.*is a date.*=1/4"):
        contents_of(path)


@pytest.mark.parametrize("name", ["picture.csv", "picture.xlsx"])
def test_a_file_of_another_kind_is_refused(tmp_path, name):
    (path := tmp_path / name).write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xfe")
    with pytest.raises(ValueError, match=name):
        read_table(path)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("OZGYM_MAX_ENTRIES", "8")
    with pytest.raises(ValueError, match="too large"):
        read_table(written(tmp_path, CLEAN))


@given(cents=st.integers(-(10**12), 10**12), marks=st.sampled_from([",.", ".,", " ,", " .", "'."]))
def test_an_amount_in_any_countrys_style(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert number_in(text, ".") == number_in(text, ",") == cents / 100


LABELS = st.text('ab7,;"é |\t.-', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    rows=st.lists(
        st.tuples(LABELS, st.floats(-1e12, 1e12).map(lambda x: round(x, 2))), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("town", "rain fall"), *rows])
    table = read_table(path, names=["town", "rain fall"], text=["town"])
    (codes,), towns = table.labels(0)
    assert list(zip([towns[code] for code in codes], table.numbers(1), strict=True)) == rows
