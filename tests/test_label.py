"""`sidelight label`, through the requests that its page makes."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import sidelight as sl
from sittings import Sitting
from worlds import machines

ROLES = "machines.csv --id serial --side c_lab"
COMMAND = f"{ROLES} --labels labels.csv"


def sheet(folder, **options):
    return pd.read_csv(folder / "labels.csv", dtype={"serial": str}, **options)


def test_each_answer_is_on_disk_and_the_saved_model_is_that_of_fit(label, sidelight, tmp_path):
    table, state, _ = machines(tmp_path)
    sitting = label(COMMAND)
    rows = []
    for _ in range(30):
        rows += sitting.answer_from(state, 1)
        assert (sheet(tmp_path).row - 1).tolist() == rows
    assert_array_equal(sheet(tmp_path)[table.columns], table.iloc[rows])
    assert_array_equal(sheet(tmp_path).label, state[rows])
    assert sheet(tmp_path).chosen_by.tolist() == ["merit"] * 20 + (["merit"] * 4 + ["chance"]) * 2
    assert sitting.save()["status"] == "done"
    sidelight(f"fit {COMMAND} -o fitted")
    assert (tmp_path / "labels.safetensors").read_bytes() == (tmp_path / "fitted").read_bytes()
    assert sitting.request("GET", "report")[1] == (tmp_path / "labels.html").read_bytes()


def test_a_second_tab_or_command_doubles_nothing(label, sidelight, tmp_path):
    machines(tmp_path)
    sitting = label(COMMAND)
    stale = sitting.state["turn"]
    sitting.answer("worn")
    for action in ("answer", "undo", "skip"):
        sitting.post(action, 409, turn=stale, labels=["sound"])
    assert "has it open" in sidelight(f"label {COMMAND} --no-browser", status=1).stderr
    assert sheet(tmp_path).label.tolist() == ["worn"]


def test_undo_restores_the_sheet_the_row_and_the_classes(label, tmp_path):
    _, state, _ = machines(tmp_path)
    sitting = label(COMMAND)
    sitting.answer_from(state, 6)
    before, row, classes = (
        (tmp_path / "labels.csv").read_bytes(),
        sitting.row,
        sitting.state["targets"][0]["classes"],
    )
    sitting.answer("wron")
    sitting.post("skip")
    sitting.post("undo")
    sitting.post("undo")
    assert (tmp_path / "labels.csv").read_bytes() == before
    assert (sitting.row, sitting.state["targets"][0]["classes"]) == (row, classes)


def test_cannot_tell_is_never_asked_again_and_a_skip_is(label, sidelight, tmp_path):
    _, state, _ = machines(tmp_path, rows=12)
    sitting = label(COMMAND)
    undecided = sitting.row
    sitting.answer(None)
    skipped = sitting.row
    sitting.post("skip")
    sitting.answer_from(state, 10)
    assert sitting.state["row"] is None
    sitting.kill()
    assert set(sheet(tmp_path).row - 1) == set(range(12)) - {skipped}
    assert sheet(tmp_path).set_index("row").label[undecided + 1] == "cannot tell"
    assert pd.read_csv(io.StringIO(sidelight(f"select {COMMAND} -k 1").stdout)).row.tolist() == [skipped + 1]
    resumed = label(COMMAND)
    assert resumed.answer_from(state, 1) == [skipped]
    assert resumed.state["row"] is None


def test_the_budget_counts_the_sheet_across_runs(label, tmp_path):
    _, state, _ = machines(tmp_path)
    with label(f"{COMMAND} -k 5") as first:
        first.answer_from(state, 3)
    resumed = label(f"{COMMAND} -k 5")
    resumed.answer_from(state, 2)
    assert resumed.state["row"] is None
    assert resumed.post("go-on")["row"] is not None


@pytest.mark.parametrize("numbers", [False, True])
def test_the_score_is_that_of_the_random_rows_alone(label, tmp_path, numbers):
    _, state, wear = machines(tmp_path)
    truth = wear if numbers else state
    with label(f"{COMMAND} --random-share 0.2") as first:
        first.answer_from(truth, 30)
        first.settle()
        first.answer_from(truth, 30)
        honest = first.settle()["targets"][0]["curve"]
    assert honest["test_rows"] == 12
    assert [point["labels"] for point in honest["points"]] == [5, 7, 10, 14, 20, 28, 40, 48]
    # No model has seen those rows, so with other labels there, the very same predictions are scored.
    changed = sheet(tmp_path)
    is_test = changed.chosen_by == "chance"
    other = changed.label + 100 if numbers else changed.label.map({"worn": "sound", "sound": "worn"})
    changed.assign(label=other.where(is_test, changed.label)).to_csv(tmp_path / "labels.csv", index=False)
    after = label(COMMAND).settle()["targets"][0]["curve"]["points"][-1]
    before = honest["points"][-1]
    assert before["interval"][0] <= before["value"] <= before["interval"][1]
    if numbers:
        assert before["value"] < 0.3
        assert after["value"] == pytest.approx(100, abs=before["value"] + 1e-6)
    else:
        assert before["value"] > 0.8
        assert after["value"] == pytest.approx(1 - before["value"])


@pytest.mark.parametrize(("job", "verdict"), [("easy", "stopped"), ("wide", "paying"), ("noise", "unknown")])
def test_it_says_whether_more_labels_pay(label, tmp_path, job, verdict):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 30 if job == "wide" else 2))
    y = rng.normal(size=600) if job == "noise" else X.sum(axis=1) + 0.1 * rng.normal(size=600)
    pd.DataFrame(X).add_prefix("x").to_csv(tmp_path / "table.csv", index=False)
    earlier = pd.DataFrame({"row": np.arange(1, 81), "label": y[:80], "chosen_by": ["merit", "chance"] * 40})
    earlier.to_csv(tmp_path / "labels.csv", index=False)
    assert label("table.csv --labels labels.csv").settle()["targets"][0]["curve"]["payoff"] == verdict


def test_a_wrong_label_gets_a_second_look_that_replaces_it(label, sidelight, tmp_path):
    _, state, wear = machines(tmp_path)
    wrong = int(wear[:60].argmax())
    given = np.where(np.arange(60) == wrong, "sound", state[:60])
    pd.DataFrame({"row": np.arange(1, 61), "label": given, "chosen_by": ""}).to_csv(
        tmp_path / "labels.csv", index=False
    )
    assert f'labels.csv, line {wrong + 2}: "worn" is likelier' in sidelight(f"fit {COMMAND} -o model").stderr
    sitting = label(COMMAND)
    sitting.settle()
    (target,) = sitting.post("review")["targets"]
    assert (sitting.row, target["label"], target["likelier"]) == (wrong, "sound", "worn")
    sitting.answer("worn")
    said = sidelight(f"fit {COMMAND} -o model").stderr
    assert "60 labelled" in said
    assert f"line {wrong + 2}:" not in said
    assert "replaces" not in said


@pytest.mark.parametrize(
    ("flags", "first", "typed", "words"),
    [
        ("", "not worn", "not worn.", "final full stop"),
        ("", "worn", "-", "no letter or digit"),
        ("", "worn", "NA", "marks a missing label"),
        ("", "worn", "3", "to mix them"),
        ("", "2.5", "worn", "not a plain number"),
        ("", "2.5", "1,234", "may be"),
        ("--regression", "2.5", "inf", "not a plain number"),
        ("--classes worn,sound", "worn", "rusty", "none of the classes"),
    ],
)
def test_a_label_that_would_be_misread_is_refused(label, tmp_path, flags, first, typed, words):
    machines(tmp_path)
    sitting = label(f"{COMMAND} {flags}")
    sitting.answer(first)
    assert words in sitting.answer(typed, status=422)["error"]
    assert len(sheet(tmp_path)) == 1


def test_typed_classes_come_back_as_they_were_and_are_no_formulas(label, tmp_path):
    machines(tmp_path)
    sitting = label(COMMAND)
    classes = ["=A1", "C++", 'a, "b"', "Größe"]
    for typed in [*classes, "c++ "] * 2:
        sitting.answer(typed)
    assert sheet(tmp_path).label.tolist() == ["'=A1", *classes[1:], "C++"] * 2
    sitting.save()
    assert set(sl.load(tmp_path / "labels.safetensors").classes_) == set(classes)


def test_a_sheet_from_a_spreadsheet_keeps_its_form(label, sidelight, tmp_path):
    _, _, wear = machines(tmp_path)
    (tmp_path / "labels.csv").write_bytes("\ufeffLabel;remark;serial\r\n9,5;ok;7\r\n11,25;;14".encode())
    with label(COMMAND) as sitting:
        rows = sitting.answer_from(wear, 10)
    assert sheet(tmp_path, sep=";", decimal=",").Label.tolist() == [9.5, 11.25, *wear[rows]]
    assert "12 labelled with numbers" in sidelight(f"fit {COMMAND} -o model").stderr


def test_a_sheet_that_another_program_changed_is_left_alone(label, tmp_path):
    machines(tmp_path)
    sitting = label(COMMAND)
    sitting.answer("worn")
    edited = (tmp_path / "labels.csv").read_text().replace("worn", "sound")
    (tmp_path / "labels.csv").write_text(edited)
    assert "another program" in sitting.answer("worn", status=500)["error"]
    sitting.post("undo", 500)
    assert (tmp_path / "labels.csv").read_text() == edited


def test_several_targets_share_a_line(label, tmp_path):
    table, state, _ = machines(tmp_path)
    sitting = label(f"{COMMAND} --label state,age_band --classes state=worn,sound --labeller Ada")
    band = np.where(table.age > 0, "old", "young")
    for turn in range(30):
        sitting.answer(state[sitting.row], band[sitting.row] if turn else None)
    assert sheet(tmp_path).labelled_by.tolist() == ["Ada"] * 30
    assert sitting.save()["status"] == "done"
    predicted = np.asarray(sl.load(tmp_path / "labels.safetensors").predict(table))
    assert (predicted == np.c_[state, band]).mean() > 0.9


def test_side_data_can_be_kept_off_the_page(label, tmp_path):
    machines(tmp_path)
    for flags, last in (("--hide-side", "age"), ("", "c_lab")):
        with label(f"{COMMAND} {flags}") as sitting:
            assert sitting.state["row"]["cells"][-1]["name"] == last


def test_a_folder_of_photos_becomes_a_model_though_it_grows(label, sidelight, tmp_path):
    rng = np.random.default_rng(0)

    def add(name, is_red):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(0, 120, (20, 24, 3)) + 120 * np.array([is_red, 0, not is_red])
        Image.fromarray(pixels.astype(np.uint8)).save(path)

    for number in range(60):
        add(f"day {number % 3}/_DSC{number},a.png", number % 2)
    (tmp_path / "photos" / ".DS_Store").write_bytes(b"\0")
    with label("photos --labels labels.csv") as sitting:
        for _ in range(12):
            image = Image.open(io.BytesIO(sitting.request("GET", f"image/{sitting.row + 1}/0")[1]))
            red, _, blue = np.asarray(image).mean(axis=(0, 1))
            sitting.answer("red" if red > blue else "blue")
    add(" a/_DSC61,a.png", True)
    assert label("photos --labels labels.csv").save()["status"] == "done"
    predicted = pd.read_csv(io.StringIO(sidelight("predict labels.safetensors photos").stdout))
    is_red = predicted.image.str.extract(r"DSC(\d+)")[0].astype(int) % 2 == 1
    assert len(predicted) == 61
    assert_array_equal(predicted.prediction == "red", is_red)


def test_a_long_signal_is_drawn_with_its_peak(label, tmp_path):
    signals = np.random.default_rng(0).normal(size=(20, 5000))
    signals[:, 1234] = 40
    pd.DataFrame({"trace": list(signals)}).to_parquet(tmp_path / "traces.parquet")
    sitting = label("traces.parquet --signal trace --labels labels.csv")
    (points,) = sitting.state["row"]["exhibits"][0]["shown"]["value"]
    steps, values = np.transpose(points)
    assert len(steps) <= 2000
    assert 1234 in steps
    assert values == pytest.approx(signals[sitting.row, steps.astype(int)], abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("machines.csv --labels labels.xlsx", "no plain .csv"),
        ("machines.csv --labels machines.csv", "cannot be the table"),
        ("machines.csv --labels labels.csv --side absent", "no column"),
        ("machines.csv --labels labels.csv -o machines.csv", "already one of"),
        ("machines.csv --labels labels.csv --random-share 1", "less than 1"),
        ("machines.csv --labels labels.csv --id c_lab", "tells rows apart"),
        ("- --labels labels.csv", "cannot be a pipe"),
    ],
)
def test_a_command_that_cannot_start_leaves_nothing(program, tmp_path, arguments, words):
    machines(tmp_path)
    with pytest.raises(AssertionError, match=words):
        Sitting(program, tmp_path, f"{arguments} --no-browser")
    assert [path.name for path in tmp_path.iterdir()] == ["machines.csv"]


def test_a_second_look_corrects_the_tables_own_label(label, sidelight, tmp_path):
    table, _, wear = machines(tmp_path, rows=60)
    table.assign(wear=wear).to_csv(tmp_path / "sound.csv", index=False)
    table.assign(wear=wear + 6 * (table.index == 30)).to_csv(tmp_path / "machines.csv", index=False)
    sitting = label(f"{COMMAND} --label wear")
    sitting.settle()
    sitting.post("review")
    assert sitting.answer_from(wear, 1) == [30]
    sitting.save()
    sidelight("fit sound.csv --id serial --side c_lab --label wear -o sound")
    assert_array_equal(*(sl.load(tmp_path / name).predict(table) for name in ("sound", "labels.safetensors")))


@pytest.mark.parametrize("flags", ["", "--task shop"])
def test_classes_beside_numbers_get_a_model_each(label, sidelight, tmp_path, flags):
    table, state, wear = machines(tmp_path)
    table.assign(shop=table.index % 3).to_csv(tmp_path / "machines.csv", index=False)
    sitting = label(f"{COMMAND} --label state,wear/day {flags}")
    for _ in range(30):
        sitting.answer(state[sitting.row], wear[sitting.row])
    assert sitting.save()["status"] == "done"
    classes, numbers = (
        pd.read_csv(
            io.StringIO(sidelight(f"predict labels.{name}.safetensors machines.csv").stdout)
        ).prediction
        for name in ("state", "wear_day")
    )
    assert (classes == state).mean() > 0.9
    assert (numbers - wear).abs().mean() < 0.3
