"""`fit` and `assess` on several tables give what they give on the one table that pandas makes of them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sidelight as sl

ROWS = 120
QUICK = "--pattern none --encoder linear --learner linear --penalty 0.01 --n-jobs 1"
TASKS = "--task store --encoder linear --learner ridge --n-jobs 1"


@pytest.fixture
def whole():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=ROWS).round(2),
            "count": rng.integers(0, 50, ROWS),
            "town": rng.choice(["Köln", "Zürich", "Oslo"], ROWS),
            "store": rng.choice(list("abcdef"), ROWS),
        }
    )
    frame["y"] = (2 * frame.x + (frame.town == "Köln") + rng.normal(0, 0.3, ROWS)).round(2)
    return frame


def halves(frame):
    return frame[: ROWS // 2].copy(), frame[ROWS // 2 :].copy()


@pytest.fixture
def write(tmp_path):
    def write_table(name, frame, **options):
        path = tmp_path / name
        if path.suffix == ".parquet":
            frame.to_parquet(path, index=False)
        elif path.suffix == ".xlsx":
            frame.to_excel(path, index=False, **options)
        else:
            frame.to_csv(path, index=False, **options)

    return write_table


@pytest.fixture
def assert_same_model(sidelight, tmp_path):
    """Compares the fits of `tables` and of `one` byte for byte, and returns what the first printed."""

    def compare(tables, flags=QUICK, one="whole.csv", input=None):
        printed = sidelight(f"fit {tables} --label y {flags} -o several", input=input).stderr
        sidelight(f"fit {one} --label y {flags} -o one")
        assert (tmp_path / "several").read_bytes() == (tmp_path / "one").read_bytes()
        return printed

    return compare


@pytest.fixture
def refusal(sidelight):
    return lambda arguments, status=1: sidelight(f"fit {arguments} --label y -o m", status=status).stderr


@pytest.mark.parametrize("flags", [QUICK, TASKS], ids=["side", "tasks"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.csv", {}),
        ("b.csv.gz", {"sep": ";", "decimal": ","}),
        ("b.tsv", {"sep": "\t", "encoding": "utf-16"}),
        ("b.xlsx", {"startrow": 2}),
        ("b.parquet", {}),
    ],
)
def test_formats_and_orders_of_columns_may_differ(whole, write, assert_same_model, flags, name, options):
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.csv", first)
    write(name, second[second.columns[::-1]].rename(columns={"x": " X"}), **options)
    assert_same_model(f"a.csv {name}", flags)


def test_a_pipe_and_a_table_with_no_rows_may_be_among_them(whole, write, assert_same_model):
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.parquet", first)
    write("empty.csv", whole[:0])
    assert_same_model("a.parquet empty.csv -", TASKS, input="Summer sales\n\n" + second.to_csv(index=False))


def test_encoding_and_decimal_flags_leave_a_clear_file_alone(whole, write, assert_same_model, refusal):
    whole["x"] = np.arange(1001, 1001 + ROWS) / 1000
    whole["y"] = (whole.x + (whole.town == "Köln")).round(3)
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.csv", first, float_format="%.3f")
    write("b.csv", second, sep=";", decimal=",", float_format="%.3f", encoding="cp1252")
    assert "b.csv, line 2" in refusal("a.csv b.csv --encoding windows-1252")
    assert_same_model("a.csv b.csv --encoding windows-1252 --decimal comma")


def test_a_file_takes_the_decimal_mark_of_those_with_its_separator(whole, write, assert_same_model):
    first, second = halves(whole)
    second["x"] = np.arange(1001, 1001 + len(second)) / 1000
    second["y"] = (second.x + 1).round(3)
    write("whole.csv", pd.concat([first, second]))
    write("a.csv", first, sep=";", decimal=",")
    write("b.csv", second, sep=";", decimal=",", float_format="%.3f")
    assert_same_model("a.csv b.csv")


def cycle(*values):
    return np.resize(np.array(values, dtype=object), ROWS // 2).tolist()


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("column", "early", "late"),
    [
        ("zip", cycle(10115, 80331), cycle("01067", "04109")),
        ("kind", cycle(None), cycle("new", "used")),
        ("kind", cycle(np.nan), cycle("new", "used")),
        ("size", cycle(None), cycle(1.5, 2.5, 4.0)),
        ("is_open", cycle(True, False), cycle("True", "False", None)),
        ("y", cycle(0, 1), np.linspace(0, 3, ROWS // 2).round(2)),
        ("y", cycle(0, 1), cycle(1.0, 2.0, None)),
        ("y", cycle(1, 2, None), cycle("other", "unsure", "none of these")),
        ("day", cycle("01/02/2024", "03/04/2024"), cycle("25/03/2024", "02/05/2024")),
    ],
)
def test_a_column_is_typed_over_all_tables(whole, write, assert_same_model, ending, column, early, late):
    first, second = halves(whole)
    first[column] = early
    second[column] = late
    write("whole.csv", pd.concat([first.astype(object), second.astype(object)]))
    write(f"a.{ending}", first)
    write("b.csv", second)
    assert_same_model(f"a.{ending} b.csv")


def test_parquet_tables_keep_their_types(whole, write, assert_same_model):
    whole["code"] = cycle("1", "2", "NA") * 2
    whole["day"] = pd.date_range("2024-01-01", periods=ROWS).where(whole.index >= ROWS // 2)
    first, second = halves(whole)
    write("whole.parquet", whole)
    write("a.parquet", first.assign(day=None))
    write("b.parquet", second.astype({"count": float, "town": "category"}))
    assert_same_model("a.parquet b.parquet", one="whole.parquet")


def test_categories_that_are_fractions_match_across_decimal_marks(whole, write, assert_same_model):
    whole["size"] = cycle(1.5, 2.5, 4.25) * 2
    whole["y"] = np.where(whole.x > 0, 0.5, 1.5)
    first, second = halves(whole.astype({"size": float}))
    write("whole.csv", whole)
    write("a.csv", first, sep=";", decimal=",")
    write("b.csv", second)
    assert_same_model("a.csv b.csv", f"{QUICK} --categorical size --classification")


def test_each_file_may_write_dates_in_its_own_way(whole, write, sidelight, refusal, tmp_path):
    whole["day"] = pd.date_range("2024-01-01", periods=ROWS)
    write("whole.csv", whole)
    write("a.parquet", whole[:40])
    write("b.csv", whole[40:80], date_format="%d/%m/%Y")
    write("c.csv", whole[80:], date_format="%m/%d/%Y")
    sidelight(f"fit whole.csv --label y {QUICK} -o one")
    sidelight(f"fit a.parquet b.csv c.csv --label y {QUICK} -o several")
    one, several = (sl.load(tmp_path / name).predict(whole) for name in ("one", "several"))
    assert np.array_equal(one, several)

    write("d.csv", whole[1:10], date_format="%d/%m/%Y")
    assert 'd.csv, line 2, column "day": "02/01/2024" may have the day' in refusal("b.csv c.csv d.csv")
    write("e.parquet", whole[:5].assign(day=45000))
    assert 'e.parquet, row 1, column "day": "45000" is not a date' in refusal("a.parquet e.parquet")


@pytest.mark.parametrize("flags", [QUICK, TASKS], ids=["side", "tasks"])
@pytest.mark.parametrize(("column", "filler"), [("y", np.nan), ("lab", np.nan), ("w", 1)])
def test_a_table_may_lack_labels_side_data_or_weights(whole, write, assert_same_model, flags, column, filler):
    first, second = halves(whole.assign(lab=whole.y + whole.x, w=1 + whole["count"] % 3))
    write("whole.csv", pd.concat([first.assign(**{column: filler}), second]))
    write("a.csv", first.drop(columns=column))
    write("b.csv", second)
    flags = flags.replace("--pattern none", "--pattern multi-task")
    printed = assert_same_model("a.csv b.csv", f"{flags} --side 'la*' --sample-weight w")
    assert f'a.csv lacks the column "{column}"' in printed


def test_other_columns_must_be_in_every_table_if_they_are_used(whole, write, assert_same_model, refusal):
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.csv", first)
    write("b.csv", second.assign(note="seen"))
    write("c.csv", second.drop(columns="store"))
    write("d.csv", second[["x", "x", "count", "town", "store", "y"]])
    printed = refusal("a.csv b.csv")
    assert 'a.csv: there is no column "note", which b.csv has' in printed
    assert '--ignore "note"' in printed
    assert 'c.csv: there is no column "store", which a.csv has' in refusal("a.csv c.csv --task store")
    assert 'd.csv: columns 1 and 2 are both named "x"' in refusal("a.csv d.csv")
    assert_same_model("a.csv b.csv --ignore note")
    assert_same_model("a.csv b.csv", f"{QUICK} --features x,town")


@pytest.mark.parametrize("flags", [QUICK, TASKS], ids=["side", "tasks"])
@pytest.mark.parametrize(("column", "cell"), [("x", "oops"), ("w", -1), ("town", "OSLO")])
def test_errors_name_the_file_and_its_line(whole, write, refusal, flags, column, cell):
    first, second = halves(whole.assign(w=1).astype(object))
    second.loc[second.index[5], column] = cell
    write("a.csv", first)
    write("b.csv", second)
    assert "b.csv, line 7, column" in refusal(f"a.csv b.csv {flags} --sample-weight w")


def test_no_table_is_replaced_or_counted_twice(whole, write, sidelight, refusal, tmp_path):
    write("a.csv", whole)
    write("b.csv", whole)
    (tmp_path / "link.csv").symlink_to("a.csv")
    assert "one of this command's files" in sidelight("fit a.csv b.csv --label y -o b.csv", status=2).stderr
    assert "give each table once" in refusal("a.csv b.csv link.csv", status=2)


def test_sheets_find_their_rows_by_id(whole, write, assert_same_model, refusal):
    whole["id"] = [f"r{row}" for row in range(ROWS)]
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.csv", first)
    write("b.parquet", second.drop(columns="y"))
    write("sheet.csv", second[["id", "y", "x"]].assign(row=range(1, len(second) + 1))[::-1])
    assert_same_model("a.csv b.parquet --labels sheet.csv", f"{QUICK} --id id")
    assert "--id" in refusal("a.csv b.parquet --labels sheet.csv --ignore id", status=2)


def test_image_paths_start_beside_their_own_table(write, assert_same_model, refusal, tmp_path):
    rng = np.random.default_rng(0)
    tables = []
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        table = pd.DataFrame({"photo": [f"{row}.png" for row in range(20)], "y": rng.uniform(0, 200, 20)})
        for name, shade in zip(table.photo, table.y, strict=True):
            Image.new("L", (4, 4), int(shade)).save(tmp_path / folder / name)
        write(f"{folder}/t.csv", table)
        tables.append(table.assign(photo=f"{folder}/" + table.photo))
    write("whole.csv", pd.concat(tables))
    assert_same_model("a/t.csv b/t.csv")
    (tmp_path / "b" / "3.png").unlink()
    assert 'b/t.csv, line 5, column "photo"' in refusal(f"a/t.csv b/t.csv {QUICK}")


def test_assess_takes_them_too(whole, write, sidelight):
    first, second = halves(whole)
    write("whole.csv", whole)
    write("a.csv", first)
    write("b.parquet", second)
    flags = f"--label y {TASKS} --folds 2 --no-details"
    assert (
        sidelight(f"assess a.csv b.parquet {flags}").stdout == sidelight(f"assess whole.csv {flags}").stdout
    )
