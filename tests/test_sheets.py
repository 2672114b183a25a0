"""The labelling loop on the command line: sheets that `select` writes and `--labels` reads."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl

ROLES = "loans.csv --side c_score --id loan"


@pytest.fixture
def loans(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"loan": [f"{7 * n:05}" for n in range(300)], "income": rng.normal(50, 9, 300).round(2)}
    )
    table["debt"], table["town"] = rng.normal(size=300).round(2), rng.choice(["Ely", "=Rye", "York"], 300)
    table["c_score"] = (table.income / 9 - table.debt).round(2)
    table.to_csv(tmp_path / "loans.csv", index=False)
    return table


def filled(path, truth):
    sheet = pd.read_csv(path, dtype={"loan": str})
    assert sheet.label.isna().all()
    return sheet.assign(label=np.asarray(truth)[sheet.row - 1])


def inputs(loans):
    return loans[["income", "debt", "town"]]


@pytest.mark.parametrize("numbers", [False, True])
def test_the_loop_gives_what_python_does(sidelight, loans, tmp_path, numbers):
    truth = loans.c_score.to_numpy() if numbers else np.where(loans.c_score > 5.5, "good", "bad")
    y, sheets = np.full(300, np.nan if numbers else None), ""
    for name in ("first.csv", "second.csv"):
        sidelight(f"select {ROLES} -k 12 {sheets} -o {name}")
        sheet = filled(tmp_path / name, truth)
        assert_array_equal(sheet.row - 1, sl.select_rows(inputs(loans), 12, y=y, side=loans.c_score).rows)
        assert_array_equal(sheet[["loan", "income"]], loans.loc[sheet.row - 1, ["loan", "income"]])
        assert "'=Rye" in set(sheet.town)
        sheet.loc[:1, "label"] = None
        y[sheet.row - 1] = sheet.label
        # As a spreadsheet saves it: sorted anew, in another locale, and with the ids as numbers.
        saved = sheet.sort_values("debt").astype({"loan": int}).drop(columns="row")
        saved.to_csv(
            tmp_path / name, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )
        sheets += f" --labels {name}"
    assert "20 labels are of chosen rows" in sidelight(f"fit {ROLES} {sheets} -o model").stderr
    expected = (sl.SideRegressor if numbers else sl.SideClassifier)().fit(
        inputs(loans), y, side=loans.c_score
    )
    answer = "predict" if numbers else "predict_proba"
    assert_allclose(
        *(getattr(own, answer)(loans) for own in (sl.load(tmp_path / "model"), expected)), atol=1e-3
    )
    assert "Verdict" in sidelight(f"assess {ROLES} {sheets} --no-details").stdout


def test_rows_without_ids_are_known_by_number_and_checked(sidelight, loans, tmp_path):
    text = inputs(loans).to_csv(index=False)
    sidelight("select - -k 20 --random-share 0.25 -o sheet.csv", input=text)
    sheet = filled(tmp_path / "sheet.csv", loans.debt > 0)
    assert sheet.chosen_by.tolist() == ["merit"] * 15 + ["chance"] * 5
    sheet.round(1)[::-1].to_csv(tmp_path / "sheet.csv", index=False)
    assert "20 labelled" in sidelight("fit - --labels sheet.csv -o model", input=text).stderr
    assert sl.load(tmp_path / "model").score(loans, loans.debt > 0) > 0.85
    resorted = inputs(loans).sort_values("income").to_csv(index=False)
    assert "this is not row" in sidelight("fit - --labels sheet.csv -o model", 1, resorted).stderr


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("loan,label\n5,good\n6,bad\n7,good", 'b.csv, line 2: loans.csv has no id "5", id "6"'),
        ("loan,label\n21,Good", "differ only in letter case"),
        ("loan,label\n21,2.5", "is not a number"),
        ("loan,label\n,good", "no id or row number"),
        ("name,label\n21,good", "nothing says which rows"),
        ("loan,verdict\n21,good", 'there is no column "label"'),
    ],
)
def test_a_faulty_sheet_is_named(sidelight, loans, tmp_path, second, words):
    (tmp_path / "a.csv").write_text("loan,label\n7,good\n14,bad\n")
    (tmp_path / "b.csv").write_text(second)
    assert words in sidelight(f"fit {ROLES} --labels a.csv b.csv -o model", status=1).stderr
    assert not (tmp_path / "model").exists()


def test_labels_join_the_tables_own_and_are_never_written_over(sidelight, loans, tmp_path):
    truth = np.where(loans.debt > 0, "bad", "good")
    loans.assign(state=np.where(loans.index < 10, truth, None)).to_csv(tmp_path / "loans.csv", index=False)
    sidelight(f"select {ROLES} --label state -k 8 -o sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv")
    assert sheet.row.min() > 10
    sheet.assign(state=truth[sheet.row - 1]).to_csv(tmp_path / "copy.csv", index=False)
    assert "18 labelled" in sidelight(f"fit {ROLES} --label state --labels copy.csv copy.csv -o model").stderr
    before = (tmp_path / "copy.csv").read_text()
    sidelight(f"select {ROLES} --label state -k 8 -o copy.csv", status=1)
    assert (tmp_path / "copy.csv").read_text() == before


def test_the_rows_of_chosen_tasks_come_back(sidelight, loans, tmp_path):
    # Ids are unique only within a store.
    loans.assign(store=loans.index // 50, loan=loans.index % 50).to_csv(tmp_path / "loans.csv", index=False)
    roles = "loans.csv --task store --features income,debt --id loan"
    sidelight(f"select {roles} -k 2 --labels-per-task 15 --rows first.csv")
    first = filled(tmp_path / "first.csv", loans.debt > 0)
    first.to_csv(tmp_path / "first.csv", index=False)
    sidelight(f"fit {roles} --labels first.csv -o model")
    assert set(sl.load(tmp_path / "model").assignments_.sources) == set(first.task)
    more = sidelight(f"select {roles} -k 4 --labels first.csv").stdout.splitlines()[1:]
    assert {int(line.split(",")[0]) for line in more} | set(first.task) == set(range(6))
    sidelight(f"select {roles} --choose rows -k 12 --labels first.csv -o second.csv")
    second = filled(tmp_path / "second.csv", loans.debt > 0)
    second.to_csv(tmp_path / "second.csv", index=False)
    sidelight("partial-fit model loans.csv --labels second.csv -o model")
    found = sl.load(tmp_path / "model").assignments_
    assert {task: found[task].labels for task in found} == pd.concat(
        [first, second]
    ).store.value_counts().to_dict()


def sheet_of(table, rows):
    """The labelled sheet of these rows, as `select --id number` would have written it."""
    return table.iloc[rows].assign(
        row=np.asarray(rows) + 1, label=np.where(np.asarray(rows) % 2, "yes", "no")
    )


def visits():
    """Cells of every kind that a spreadsheet respells."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "number": np.arange(1, 201),
            "amount": rng.normal(5000, 900, 200).round(4),
            "share": rng.random(200).round(4),
            "day": (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, 200), "D")).astype(str),
            "moment": (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9e7, 200), "s")).astype(
                str
            ),
            "paid": rng.random(200) < 0.5,
            "town": rng.choice(["Zürich", "Köln", "Besançon", "Łódź"], 200),
            "city": rng.choice(["北京", "上海", "广州", "深圳"], 200),
            "grade": rng.choice(["A+", "A-", "B+", "B-"], 200),
            "code": rng.choice(["SEPT2", "MARCH1", "DEC1", "OCT4"], 200),
            "note": [f"patient came back after {days} days with a cough" for days in rng.permutation(200)],
        }
    )


def read_back(sidelight, folder, table, sheet, status=0):
    """What `select` says of the sheet. It reads sheets as every command does."""
    sheet.to_csv(folder / "s.csv", index=False)
    command = "select t.csv --id number --labels s.csv --features noise -k 1"
    table.assign(noise=np.sin(np.arange(len(table)))).to_csv(folder / "t.csv", index=False)
    return sidelight(command, status).stderr


ROWS = list(range(3, 200, 7))


def as_date(form):
    return lambda cells: pd.to_datetime(cells).dt.strftime(form)


@pytest.mark.parametrize(
    ("column", "respell"),
    [
        ("amount", lambda cells: cells.round().astype(int)),
        ("amount", lambda cells: cells.map("${:,.2f}".format)),
        ("amount", lambda cells: cells.map("{:.2E}".format)),
        ("amount", lambda cells: cells.map("{:.1f}".format).str.replace(".", ",")),
        ("share", lambda cells: cells.map("{:.0%}".format)),
        ("day", as_date("%m/%d/%y")),
        ("day", as_date("%d.%m.%Y")),
        ("day", as_date("%d-%b-%y")),
        ("day", lambda cells: (pd.to_datetime(cells) - pd.Timestamp("1899-12-30")).dt.days),
        ("moment", as_date("%d/%m/%Y %H:%M")),
        ("moment", as_date("%m/%d/%Y %I:%M %p")),
        ("moment", as_date("%Y-%m-%d")),
        ("paid", lambda cells: cells.astype(int)),
        ("town", lambda cells: cells.str.upper()),
        ("grade", lambda cells: "'" + cells),
        ("note", lambda cells: " " + cells.str.replace(" ", "  ")),
    ],
)
def test_one_respelled_column_still_tells_its_rows_from_others(sidelight, tmp_path, column, respell):
    table = visits()[["number", column]]
    sheet = sheet_of(table, ROWS)
    sheet[column] = respell(sheet[column])
    read_back(sidelight, tmp_path, table, sheet)
    renumbered = table[::-1].assign(number=table.number.to_numpy())
    said = read_back(sidelight, tmp_path, renumbered, sheet, status=1)
    assert all(
        words in " ".join(said.split())
        for words in ("s.csv, line", f'column "{column}"', "give it as it was")
    )


@pytest.mark.parametrize(
    ("column", "mangle"),
    [
        ("paid", lambda cells: cells.map({True: "WAHR", False: "FALSCH"})),
        ("day", as_date("%d. Mär %Y")),
        ("moment", as_date("%M:%S.0")),
        ("town", lambda cells: cells.map(lambda town: town.encode().decode("cp1252", "replace"))),
        ("city", lambda cells: "??"),
        (
            "code",
            lambda cells: cells.map({"SEPT2": "2-Sep", "MARCH1": "1-Mar", "DEC1": "1-Dec", "OCT4": "4-Oct"}),
        ),
        ("grade", lambda cells: "#NAME?"),
        ("amount", lambda cells: None),
    ],
)
def test_a_column_that_a_spreadsheet_has_mangled_refuses_no_label(sidelight, tmp_path, column, mangle):
    table = visits()[["number", column]]
    sheet = sheet_of(table, ROWS)
    read_back(sidelight, tmp_path, table, sheet.assign(**{column: mangle(sheet[column])}))


def test_corrected_cells_and_a_refreshed_column_refuse_no_label(sidelight, tmp_path):
    table = visits()
    for columns in (["amount", "share"], ["amount", "paid"], ["grade", "town", "paid"], list(table)[1:]):
        sheet = sheet_of(table[["number", *columns]], ROWS)
        sheet.loc[ROWS[:2], columns[0]] = table.loc[[0, 1], columns[0]].to_numpy()
        read_back(sidelight, tmp_path, table, sheet)
    read_back(sidelight, tmp_path, table.assign(amount=table.amount + 70, share=0.0), sheet_of(table, ROWS))
    sheet = sheet_of(table[["number", "note"]], ROWS)
    sheet.loc[ROWS[0], "note"] = sheet.note[ROWS[0]].replace("cough", "cuogh")
    read_back(sidelight, tmp_path, table, sheet)


@pytest.mark.parametrize("slip", ["two ids swapped", "another export", "a row was deleted"])
def test_a_slip_shows_among_columns_that_mostly_agree(sidelight, tmp_path, slip):
    # Ten readings of each customer, beside columns that never change.
    customers = visits().iloc[np.arange(200) // 10].reset_index(drop=True)
    table = visits()[["number", "amount"]].assign(**{f"fixed{n}": "same" for n in range(9)})
    if slip == "a row was deleted":
        table = table.join(customers[["share", "day", "note"]])
    sheet = sheet_of(table, ROWS)
    if slip == "two ids swapped":
        sheet.loc[ROWS[:2], "number"] = sheet.number.to_numpy()[[1, 0]]
    elif slip == "another export":
        table["amount"] += 0.5
    else:
        table = table.drop(index=180).assign(number=np.arange(1, 200))
        sheet = sheet[sheet.number < 199]
    assert 'column "amount"' in " ".join(read_back(sidelight, tmp_path, table, sheet, status=1).split())


@pytest.mark.parametrize("command", ["fit t.csv -o new", "assess t.csv", "partial-fit model t.csv -o new"])
def test_no_command_takes_a_sheet_that_was_sorted_without_its_ids(sidelight, tmp_path, command):
    table = visits()[["number", "amount", "share"]].assign(site=np.arange(200) // 50)
    table.to_csv(tmp_path / "t.csv", index=False)
    sheet = sheet_of(table, ROWS)
    sheet.to_csv(tmp_path / "s.csv", index=False)
    sidelight("fit t.csv --task site --id number --labels s.csv -o model")
    sheet.sort_values("share").assign(number=sheet.number.to_numpy()).to_csv(tmp_path / "s.csv", index=False)
    roles = "" if "partial" in command else "--task site --id number"
    assert "s.csv, line" in sidelight(f"{command} {roles} --labels s.csv", status=1).stderr
    assert not (tmp_path / "new").exists()


def test_all_rows_may_be_drawn_at_random(sidelight, loans, tmp_path):
    sidelight(f"select {ROLES} -k 5 --random-share 1 -o sheet.csv")
    assert pd.read_csv(tmp_path / "sheet.csv").chosen_by.tolist() == ["chance"] * 5


@pytest.mark.parametrize("encodings", [("utf-8", "windows-1252"), ("windows-1252", "utf-8")])
def test_the_encoding_is_for_whichever_of_table_and_sheet_needs_it(encodings, sidelight, tmp_path):
    table = pd.DataFrame(
        {"number": np.arange(60), "town": ["Köln", "Århus"] * 30, "x": np.sin(np.arange(60))}
    )
    table.to_csv(tmp_path / "table.csv", index=False, encoding=encodings[0])
    sheet = table[:20].assign(label=["ja", "ähnlich"] * 10)
    sheet.to_csv(tmp_path / "sheet.csv", index=False, encoding=encodings[1])
    sidelight("fit table.csv --id number --labels sheet.csv --encoding windows-1252 -o model")
    assert sl.load(tmp_path / "model").classes_.tolist() == ["ja", "ähnlich"]
