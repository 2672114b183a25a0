"""Wrong labels, disputed ones, and slips of the pen."""

import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl
from worlds import machines

ROLES = "machines.csv --id serial --side c_lab"
INPUTS = ["heat", "noise", "age"]


def write_sheet(path, labels, **more):
    pd.DataFrame({"row": np.arange(len(labels)) + 1, "label": labels, **more}).to_csv(path, index=False)


@pytest.mark.parametrize("with_tasks", [False, True])
@pytest.mark.parametrize("numbers", [False, True])
def test_wrong_labels_rank_first_with_the_right_one(numbers, with_tasks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    score = 3 * X[:, 0] + X[:, 1]
    truth = score + 0.2 * rng.normal(size=900) if numbers else np.where(score > 0, 7.0, 3.0)
    labelled = rng.choice(900, 150, replace=False)
    wrong = labelled[np.abs(score[labelled]) > 3][:6]
    y = np.where(np.isin(np.arange(900), labelled), truth, np.nan)
    y[wrong] = -truth[wrong] if numbers else 10 - truth[wrong]
    kinds = [[sl.SideClassifier, sl.SideRegressor], [sl.TaskClassifier, sl.TaskRegressor]]
    roles = {"task": np.arange(900) % 6} if with_tasks else {}
    # Rows of weight 0 leave the fit, and must not shift the positions.
    weights = np.where(np.isnan(y) & (np.arange(900) % 5 == 0), 0.0, 1.0)
    suspects = kinds[with_tasks][numbers]().fit(X, y, sample_weight=weights, **roles).suspect_labels()
    assert set(suspects.rows) == set(labelled)
    assert set(suspects.rows[:6]) == set(wrong)
    assert_allclose(suspects.suggested[:6], truth[suspects.rows[:6]], atol=2 if numbers else 0)
    assert (np.diff(suspects.disagreement) <= 0).all()


def test_a_loaded_model_says_why_it_has_no_suspects(tmp_path):
    table, state, _ = machines(tmp_path, rows=60)
    sl.SideClassifier().fit(table[INPUTS], state).save(tmp_path / "model")
    with pytest.raises(ValueError, match="Fit it again"):
        sl.load(tmp_path / "model").suspect_labels()


def test_fit_names_a_wrong_number_in_the_table_and_no_sound_one(sidelight, tmp_path):
    table, _, wear = machines(tmp_path, rows=80)
    wear = wear + np.random.default_rng(1).uniform(-0.3, 0.3, 80)
    for shift, lines in ((0, []), (4, ["32"])):
        table.assign(wear=wear + shift * (table.index == 30)).to_csv(tmp_path / "machines.csv", index=False)
        said = sidelight(f"fit {ROLES} --label wear -o model").stderr
        assert re.findall(r"line (\d+): about", said) == lines


def test_agreement_is_krippendorffs_alpha(sidelight, tmp_path):
    """The worked example in Krippendorff's "Computing Krippendorff's Alpha-Reliability" (2011)."""
    machines(tmp_path)
    for name, values in enumerate(["123321412...", "1233224125.3", ".3332342251.", "12332441251."]):
        write_sheet(tmp_path / f"{name}.csv", [value.strip(".") for value in values])
    for flag, alpha in (("--classification", "0.74"), ("--regression", "0.85")):
        said = sidelight(f"select {ROLES} -k 1 {flag} --labels 0.csv 1.csv 2.csv 3.csv").stderr
        assert f"labelled 11 rows, and agree on 8 (Krippendorff's alpha {alpha})" in said


@pytest.mark.parametrize("flags", ["", "--task shop"])
def test_a_disputed_row_is_learned_as_a_soft_label(sidelight, tmp_path, flags):
    kind = np.array(["a", "b", "c"] * 60)
    table = pd.DataFrame({"kind": kind, "size": np.random.default_rng(0).normal(size=180)})
    table.assign(shop=np.arange(180) // 30, number=np.arange(180)).to_csv(tmp_path / "t.csv", index=False)
    # Of four people, all call kind a good, one kind b, and none kind c.
    for person in range(4):
        write_sheet(
            tmp_path / f"{person}.csv", np.where((kind == "a") | (kind == "b") & (person == 0), "good", "bad")
        )
    said = sidelight(
        f"fit t.csv --id number --features kind,size {flags} --labels 0.csv 1.csv 2.csv 3.csv -o model"
    ).stderr
    assert "180 labelled" in said
    assert "second look" not in said
    good = sl.load(tmp_path / "model").predict_proba(
        table, **({"task": np.arange(180) // 30} if flags else {})
    )[:, 1]
    assert_allclose(pd.Series(good).groupby(kind).mean(), [1, 0.25, 0], atol=0.06)


def test_disputed_numbers_are_averaged_and_a_persons_later_answer_replaces(sidelight, tmp_path):
    _, _, wear = machines(tmp_path)
    first = pd.DataFrame({"row": np.arange(1, 31), "label": wear[:30].round() + 0.5, "labelled_by": "Ada"})
    first.to_csv(tmp_path / "plain.csv", index=False)
    first.assign(label=99.5).to_csv(tmp_path / "early.csv", index=False)
    both = [
        first.assign(label=first.label + 1, labelled_by="ada"),
        first.assign(label=first.label - 1, labelled_by="Bo"),
    ]
    pd.concat(both).rename(columns={"labelled_by": "Labeled By"}).to_csv(tmp_path / "late.csv", index=False)
    sidelight(f"fit {ROLES} --labels plain.csv -o plain")
    said = sidelight(f"fit {ROLES} --labels early.csv late.csv -o model").stderr
    assert 'replaces the same person\'s "99.5" in early.csv, line 2; 30 answers' in said
    assert (tmp_path / "model").read_bytes() == (tmp_path / "plain").read_bytes()


def test_a_suspect_is_named_by_its_own_line_after_disputed_rows(sidelight, tmp_path):
    _, state, wear = machines(tmp_path)
    wrong = 40 + int(wear[40:80].argmax())
    write_sheet(tmp_path / "a.csv", np.where(np.arange(80) == wrong, "sound", state[:80]))
    write_sheet(tmp_path / "b.csv", np.where(np.abs(wear[:40] - 10) < 0.7, "worn", state[:40]))
    said = sidelight(f"fit {ROLES} --labels a.csv b.csv -o model").stderr
    assert "disputed row" in said
    assert re.findall(r"(\w+.csv), line (\d+): ", said)[0] == ("a.csv", str(wrong + 2))


@pytest.mark.parametrize("in_table", [False, True])
@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ("not  worn", "only in spacing"),
        ("notworn", "only in spacing"),
        ("Not worn.", "full stop"),
        ("-", "no letter"),
    ],
)
def test_a_slip_is_refused_with_its_line(sidelight, tmp_path, slip, words, in_table):
    table, state, _ = machines(tmp_path, rows=40)
    labels = np.where(state == "worn", "worn", "not worn").astype(object)
    labels[2] = slip
    write_sheet(tmp_path / "labels.csv", labels)
    if in_table:
        table.assign(state=labels).to_csv(tmp_path / "machines.csv", index=False)
    fit = f"fit {ROLES} {'--label state' if in_table else '--labels labels.csv'} -o model"
    for flags, wanted in (("", words), ("--classes 'worn,not worn'", "none of the classes")):
        said = sidelight(f"{fit} {flags}", status=1).stderr
        assert f"{'machines' if in_table else 'labels'}.csv, line 4" in said
        assert wanted in said
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("typed", "flags", "classes"),
    [
        (["A", "A-", "A+"], "", ["A", "A+", "A-"]),
        (["C", "C++", "C#"], "", ["C", "C#", "C++"]),
        (["+", "-"], "--classes -,+", ["+", "-"]),
        (["<=50K", ">50k"], "--classes '<=50K,>50K'", ["<=50K", ">50K"]),
        (["YES", "yes", "no"], "--classes 'Yes, No, Maybe'", ["Maybe", "No", "Yes"]),
        (["1", "2.0", "40"], "--classes 1,2,40", [1, 2, 40]),
        (["a", "b", "Can't tell", "cannot tell."], "", ["a", "b"]),
        (["a", "cannot tell"], "--classes 'a,cannot tell'", ["a", "cannot tell"]),
    ],
)
def test_real_classes_are_kept(sidelight, tmp_path, typed, flags, classes):
    machines(tmp_path)
    write_sheet(tmp_path / "labels.csv", typed * 8)
    sidelight(f"fit {ROLES} --labels labels.csv {flags} -o model")
    assert sorted(sl.load(tmp_path / "model").classes_) == classes


def test_an_update_holds_to_the_listed_classes(sidelight, tmp_path):
    _, state, _ = machines(tmp_path, rows=40)
    write_sheet(tmp_path / "first.csv", state[:20])
    write_sheet(tmp_path / "second.csv", [""] * 20 + [*state[20:39], "wron"])
    sidelight(f"fit {ROLES} --labels first.csv --classes worn,sound --retain-rows true -o model")
    update = "partial-fit model machines.csv --labels second.csv -o model"
    assert 'line 41: "wron" is none of the classes' in sidelight(update, status=1).stderr
    sidelight(f"{update} --classes worn,sound,wron")
    assert list(sl.load(tmp_path / "model").classes_) == ["sound", "worn", "wron"]


def test_a_row_of_which_nobody_could_tell_is_not_chosen_again(sidelight, tmp_path):
    _, _, wear = machines(tmp_path, rows=20)
    write_sheet(tmp_path / "labels.csv", [*wear[:8], *["Cannot tell"] * 7])
    sidelight(f"select {ROLES} --labels labels.csv -k 5 -o next.csv")
    assert set(pd.read_csv(tmp_path / "next.csv").row) == set(range(16, 21))


def test_a_workbook_offers_the_classes_and_comes_back(sidelight, tmp_path):
    table, state, _ = machines(tmp_path, rows=60)
    texts = ["=1+1", "<r><t>a</t></r>", "_x0041_", "12345678901234567", "1.10", "@a"]
    table.assign(remark=texts * 10).to_csv(tmp_path / "machines.csv", index=False)
    roles = f"{ROLES} --ignore remark --classes 'sound,=worn'"
    sidelight(f"select {roles} -k 40 -o sheet.xlsx")
    book = openpyxl.load_workbook(tmp_path / "sheet.xlsx")
    rows = book.active
    (rule,) = rows.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1, rule.showErrorMessage) == ("C2:C41", "classes!$A$1:$A$3", True)
    assert [cell.value for cell in book["classes"]["A"]] == ["sound", "=worn", "cannot tell"]
    assert not any(cell.data_type == "f" for sheet in book for line in sheet for cell in line)
    for serial, number, label, *_, heat, _, _, _, remark in rows.iter_rows(min_row=2):
        row = number.value - 1
        assert (serial.value, heat.value) == (table.serial[row], table.heat[row])
        assert openpyxl.utils.escape.unescape(remark.value) == texts[row % 6]
        label.value = state[row].replace("worn", "=worn")
        label.data_type = "s"
    book.save(tmp_path / "sheet.xlsx")
    sidelight(f"select {roles} -k 40 -o sheet.xlsx", status=1)
    assert "40 labelled" in sidelight(f"fit {roles} --labels sheet.xlsx -o model").stderr

    for name in ("out.csv", "out.xlsx", "out.xlsx"):
        sidelight(f"predict model machines.csv --id serial --probabilities -o {name}")
    plain = pd.read_csv(tmp_path / "out.csv", dtype={"serial": str})
    written = pd.read_excel(tmp_path / "out.xlsx", dtype={"serial": str})
    assert_array_equal(written.prediction, plain.prediction.str.lstrip("'"))
    assert_allclose(written.probability_sound, plain.probability_sound)
    assert len(openpyxl.load_workbook(tmp_path / "out.xlsx").active.data_validations.dataValidation) == 1


def test_a_cell_too_long_for_a_workbook_is_refused_whole(sidelight, tmp_path):
    table, _, _ = machines(tmp_path, rows=10)
    table.assign(remark="a" * 40_000).to_csv(tmp_path / "machines.csv", index=False)
    assert 'column "remark"' in sidelight(f"select {ROLES} --ignore remark -k 3 -o s.xlsx", status=1).stderr
    assert not (tmp_path / "s.xlsx").exists()
