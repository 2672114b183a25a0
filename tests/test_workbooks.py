"""Workbooks as people lay them out: the command reads what they see, or names what is in the way."""

import datetime as dt
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl.worksheet.table import Table

import sidelight as sl

ROWS = 24
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "shop": np.repeat(["north", "far\nsouth", "west"], ROWS // 3),
        "a": RNG.normal(size=ROWS).round(3),
        "b": RNG.normal(size=ROWS).round(3),
    }
)
Y = FRAME.a - 2 * FRAME.b + np.repeat([0, 5, -3], ROWS // 3)
LINEAR = {"pattern": "none", "encoder": "linear", "learner": "linear", "penalty": 1e-4}
END = ROWS + 1


def sheet_of(frame, first_row=1):
    sheet = openpyxl.Workbook().active
    for row, values in enumerate([frame.columns, *frame.itertuples(index=False)], first_row):
        for column, value in enumerate(values, 1):
            sheet.cell(row, column, value)
    return sheet


@pytest.fixture
def save(tmp_path):
    """Save a sheet as t.xlsx, with each pattern in `edits` replaced in its XML."""

    def saved(sheet, edits=None):
        whole = io.BytesIO()
        sheet.parent.save(whole)
        with zipfile.ZipFile(whole) as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
            for name in old.namelist():
                part = old.read(name).decode()
                for pattern, replacement in (edits or {}).items():
                    part = re.sub(pattern, replacement, part)
                new.writestr(name, part)

    return saved


@pytest.fixture
def model(tmp_path):
    fitted = sl.SideRegressor(**LINEAR).fit(FRAME, Y)
    fitted.save(tmp_path / "model")
    return fitted


@pytest.fixture
def assert_reads_as(model, sidelight):
    """Check that t.xlsx gives the predictions of a frame, and return the command's messages."""

    def check(frame):
        done = sidelight("predict model t.xlsx")
        assert_allclose(pd.read_csv(io.StringIO(done.stdout)).prediction, model.predict(frame), atol=1e-4)
        return done.stderr

    return check


@pytest.fixture
def refusal(model, sidelight):
    return lambda: sidelight("predict model t.xlsx", status=1).stderr


@pytest.fixture
def copied(model, sidelight):
    """The cells of the column `x` in t.xlsx, as the command reads them."""
    return lambda: pd.read_csv(
        io.StringIO(sidelight("predict model t.xlsx --id x").stdout), dtype=str
    ).x.tolist()


def test_merged_cells_give_their_value_to_each_row_and_column(save, assert_reads_as):
    sheet = sheet_of(FRAME, first_row=3)
    sheet["A1"] = "Sales by shop"
    for area in ["A1:C2", "A4:A11", "A12:A19", "A20:A99", "B5:C6"]:
        sheet.merge_cells(area)
    save(sheet)
    expected = FRAME.copy()
    expected.loc[1, "b"] = FRAME.a[1]
    # Only merged cells reach the sheet's row 6, so it is part of the row above.
    assert_reads_as(expected.drop(2))


def test_a_value_under_a_merged_cell_is_not_seen(save, assert_reads_as):
    save(sheet_of(FRAME), {"</sheetData>": '</sheetData><mergeCells><mergeCell ref="B2:B4"/></mergeCells>'})
    assert_reads_as(FRAME.assign(a=FRAME.a.mask(FRAME.index < 3, FRAME.a[0])))


def test_a_header_of_two_rows(save, assert_reads_as):
    sheet = sheet_of(FRAME, first_row=2)
    sheet["A1"], sheet["B1"] = "shop", "measured"
    sheet.merge_cells("A1:A2")
    sheet.merge_cells("B1:C1")
    save(sheet)
    assert_reads_as(FRAME)


def test_columns_that_are_two_cells_wide(save, assert_reads_as):
    sheet = sheet_of(FRAME)
    sheet.insert_cols(3)
    for row in range(1, END + 1):
        sheet.merge_cells(f"B{row}:C{row}")
    save(sheet)
    assert_reads_as(FRAME)


def test_merged_cells_that_are_no_values_are_refused(save, refusal):
    sheet = sheet_of(FRAME)
    sheet.append(["Source: the tills"])
    sheet.merge_cells(f"A{END + 1}:C{END + 1}")
    save(sheet)
    assert f"the merged cells A{END + 1}:C{END + 1} are all that their row has" in refusal()

    sheet = sheet_of(FRAME.assign(c=1.0, d=2.0)[["shop", "a", "c", "b", "d"]])
    sheet.merge_cells("B1:C1")
    save(sheet)
    assert 'column "a" is several columns under the merged cells B1:C1' in refusal()


EMPTY_RESULT = r"</f><v ?/>|</f><v></v>"


@pytest.mark.parametrize("stored", ["</f>", "</f><v/>", "</f><v>0</v>"])
def test_a_formula_without_a_result_is_refused_only_where_it_is_used(save, refusal, assert_reads_as, stored):
    formulas = [f"=D{row}*2" for row in range(2, END + 1)]
    save(sheet_of(FRAME.assign(b=formulas, half=FRAME.b / 2)), {EMPTY_RESULT: stored})
    assert 'column "b" cannot be read: the formula in cell C2 was never calculated' in refusal()

    sheet = sheet_of(FRAME.assign(spare=formulas), first_row=3)
    sheet["B1"] = "=TODAY()"
    save(sheet, {EMPTY_RESULT: stored})
    assert_reads_as(FRAME)


def test_a_header_of_formulas_without_results_is_refused(save, refusal):
    save(sheet_of(FRAME.rename(columns={"a": '="a"'})))
    assert "the formula in cell B1 was never calculated" in refusal()


def test_stored_results_are_believed(save, assert_reads_as):
    results = {r"<f>(\d)</f>(<v ?/>|<v></v>)": r"<f>\1</f><v>\1</v>"}
    save(sheet_of(FRAME.assign(b=["=0", "=1"] * (ROWS // 2))), results)
    assert_reads_as(FRAME.assign(b=[0, 1] * (ROWS // 2)))
    save(sheet_of(FRAME.assign(b="=0")), results | {'fullCalcOnLoad="1"': ""})
    assert_reads_as(FRAME.assign(b=0.0))


@pytest.mark.parametrize("error", ["#N/A", "#SPILL!", "#BUSY!"])
def test_an_error_value_is_a_gap_and_keeps_its_row(save, assert_reads_as, sidelight, error):
    sheet = sheet_of(FRAME)
    for place in ["B2", "A4", "B4", "C4", f"C{END}"]:
        sheet[place] = error
        sheet[place].data_type = "e"
    save(sheet)
    expected = FRAME.copy()
    expected.loc[0, "a"] = expected.loc[ROWS - 1, "b"] = expected.loc[2] = np.nan
    assert_reads_as(expected)
    as_csv = sidelight("predict model -", input=expected.to_csv(index=False, na_rep=error))
    assert as_csv.stdout == sidelight("predict model t.xlsx").stdout


def test_line_breaks_stay_and_rows_keep_their_numbers(save, copied, refusal):
    notes = ['one\n\n"two",\nthree'] * ROWS
    sheet = sheet_of(FRAME.assign(x=notes))
    save(sheet)
    assert copied() == notes
    sheet["C20"] = "oops"
    save(sheet)
    assert 'line 20, column "b"' in refusal()


def test_a_name_is_found_wherever_it_wraps(save, sidelight, tmp_path):
    save(sheet_of(FRAME.assign(**{"unit \nprice": Y})))
    sidelight("fit t.xlsx --label 'unit price' --pattern none --encoder linear -o fitted")
    assert sl.load(tmp_path / "fitted").score(FRAME, Y) > 0.95


@pytest.mark.parametrize(
    "form", ["h:mm", "mm:ss", "[h]:mm", r"[$-x-systime]h:mm:ss\ AM/PM", 'h "hours a day"']
)
def test_a_time_past_midnight_is_days_like_the_others(save, copied, form):
    days = (np.arange(ROWS) - 2) / 8
    sheet = sheet_of(FRAME.assign(x=days))
    for (cell,) in sheet[f"D2:D{END}"]:
        cell.number_format = form
    save(sheet)
    assert_allclose(np.array(copied(), float), days)


@pytest.mark.parametrize("epoch", [dt.datetime(1899, 12, 30), dt.datetime(1904, 1, 1)], ids=str)
def test_dates_of_any_year(save, copied, epoch):
    moments = ["1850-06-01", "1899-12-01 18:00:00", "1900-03-01", "1903-12-01", "1970-01-01", "9999-12-31"]
    sheet = sheet_of(FRAME.assign(x=[dt.datetime.fromisoformat(moment) for moment in moments] * 4))
    sheet.parent.epoch = epoch
    sheet["D6"].number_format = "h:mm"
    save(sheet)
    assert copied() == moments * 4


def test_serial_numbers_count_from_the_workbook_s_epoch(save, sidelight, tmp_path):
    days = np.arange(ROWS) * 40
    frame = pd.DataFrame({"on": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")})
    model = sl.SideRegressor(**LINEAR).fit(frame, days)
    model.save(tmp_path / "model")
    sheet = sheet_of(frame.assign(on=(frame.on - pd.Timestamp("1904-01-01")).dt.days))
    sheet.parent.epoch = dt.datetime(1904, 1, 1)
    save(sheet)
    found = pd.read_csv(io.StringIO(sidelight("predict model t.xlsx").stdout)).prediction
    assert_allclose(found, model.predict(frame), atol=1e-2)


def test_a_table_s_row_of_totals_is_skipped(save, assert_reads_as):
    sheet = sheet_of(FRAME)
    sheet.append(["合計", 12.5, "=SUBTOTAL(109,Sales[b])"])
    sheet.add_table(Table(displayName="Sales", ref=f"A1:C{END + 1}", totalsRowCount=1))
    save(sheet)
    assert f"line {END + 1} holds totals" in assert_reads_as(FRAME)


def test_rows_whose_formulas_sum_up_their_columns_are_skipped(save, assert_reads_as, refusal):
    sheet = sheet_of(FRAME)
    sheet.insert_rows(10)
    sheet["A10"], sheet["B10"] = "north Summe", "=SUBTOTAL(9,B2:B9)"
    sheet.append(["Mittel", "=AVERAGE($B$2:$B$26)", "=B27/2"])
    sheet.append([None, None, "=SUM(C2:C26)"])
    sheet.append(["Gesamt", "=B10+B27"])
    save(sheet)
    assert "line 10 and 3 more hold totals" in assert_reads_as(FRAME)
    sheet["B28"] = 2024
    save(sheet)
    assert "cell C28 adds up its column, but its row also has numbers of its own" in refusal()


@pytest.mark.parametrize("formula", ["AVERAGE(C2:C4)", "SUM(B2:B5)", "SUM(A5:B5)", "MAX(C2:C4)+1", "C3+C4"])
def test_a_formula_for_one_row_s_value_is_no_total(save, assert_reads_as, formula):
    sheet = sheet_of(FRAME)
    sheet["C5"] = f"={formula}"
    save(sheet, {EMPTY_RESULT: f"</f><v>{FRAME.b[3]}</v>"})
    assert_reads_as(FRAME)


def test_a_sheet_of_labels_is_read_in_the_same_way(save, sidelight, tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    labels = np.repeat(["low", "high", "low"], ROWS // 3)
    sheet = sheet_of(FRAME.assign(row=np.arange(ROWS) + 1, label=labels, helper="=B2*2"))
    for area in ["E2:E9", "E10:E17", "E18:E25"]:
        sheet.merge_cells(area)
    sheet.append([None, f"=SUM(B2:B{END})"])
    save(sheet)
    fit = "fit table.csv --labels t.xlsx --pattern none --encoder linear -o fitted"
    sidelight(fit)
    assert sl.load(tmp_path / "fitted").predict(FRAME).tolist() == labels.tolist()
    sheet["E10"] = '=IF(B10>0,"high","low")'
    save(sheet)
    assert "the formula in cell E10 was never calculated" in sidelight(fit, status=1).stderr


def test_moving_averages_are_no_totals(save, assert_reads_as):
    sheet = sheet_of(FRAME)
    for row in range(END - 3, END + 1):
        sheet[f"B{row}"], sheet[f"C{row}"] = f"=AVERAGE(B{row - 3}:B{row - 1})", f"=B{row}*1"
    save(sheet, {EMPTY_RESULT: "</f><v>1.5</v>"})
    expected = FRAME.copy()
    expected.loc[ROWS - 4 :, ["a", "b"]] = 1.5
    assert_reads_as(expected)
