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
        (
            "loan,label\n21,bad\n14,good",
            'line 3: the label is "good", but the same row has "bad" in a.csv, line 3',
        ),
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
    sidelight("partial-fit model loans.csv --labels first.csv second.csv -o model")
    found = sl.load(tmp_path / "model").assignments_
    assert {task: found[task].labels for task in found} == pd.concat(
        [first, second]
    ).store.value_counts().to_dict()
