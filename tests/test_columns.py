"""Categories, dates, text, sparse rows, image files and workbooks, as users have them."""

import io
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import sidelight as sl


def linear(**options):
    return sl.SideRegressor("none", encoder="linear", **options)


def shops(rows=6000, levels=600, seed=0):
    """A number, and a category each of whose many levels has its own effect."""
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, levels, rows), rng.normal(size=rows)
    truth = np.random.default_rng(1).normal(size=levels)[shop] + x
    return (
        pd.DataFrame({"shop": [f"s{one}" for one in shop], "x": x}),
        truth + rng.normal(size=rows) / 3,
        truth,
    )


@pytest.mark.parametrize("model", [linear(), sl.SideRegressor(effort=0.3), sl.TaskRegressor()], ids=str)
def test_each_of_many_levels_has_its_own_effect_here_in_a_file_and_in_onnx(model, tmp_path):
    (X, y, _), (new, _, truth) = shops(), shops(500, seed=2)
    tasks = [
        {"task": np.arange(len(rows)) % 6} if isinstance(model, sl.TaskRegressor) else {} for rows in (X, new)
    ]
    model = clone(model).fit(X, y, **tasks[0])
    assert model.score(new, truth, **tasks[1]) > 0.9
    new.loc[:1, "shop"] = ["never seen", ""]
    expected = model.predict(new, **tasks[1])
    assert_allclose(
        type(model)(**model.recipe_).fit(X, y, **tasks[0]).predict(new, **tasks[1]), expected, atol=0.05
    )
    model.save(tmp_path / "model")
    assert_array_equal(sl.load(tmp_path / "model").predict(new, **tasks[1]), expected)
    model.export_onnx(tmp_path / "m.onnx")
    inputs = {"X": new[["x"]].to_numpy(), "categories": new[["shop"]].to_numpy(object)} | tasks[1]
    assert_allclose(
        onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], inputs)[0], expected, atol=1e-3
    )


def test_rare_and_unseen_levels_share_what_is_known_of_them():
    names = ["a", "b", "c"] * 60 + [f"once{n}" for n in range(20)]
    model = linear().fit(pd.DataFrame({"maker": names}), np.r_[np.zeros(180), np.full(20, 5)])
    assert_allclose(model.predict(pd.DataFrame({"maker": ["a", "once3", "new"]})), [0, 5, 5], atol=0.3)


def test_levels_that_say_nothing_get_no_held_out_score():
    X, y, _ = shops(1500, 600)
    model = sl.SideRegressor(effort=0.3).fit(X[["shop"]], np.random.default_rng(5).permutation(y))
    assert max(candidate["score"] for candidate in model.search_.candidates) < 0.02


def seasons(when):
    return (
        2 * np.sin(2 * np.pi * when.day_of_year / 365.25)
        + (when.day_of_week > 4)
        + np.cos(2 * np.pi * when.hour / 24)
    )


MOMENTS = pd.Timestamp("2020-01-01") + pd.to_timedelta(
    np.random.default_rng(0).integers(0, 24 * 1000, 900), "h"
)
LATER = MOMENTS + pd.Timedelta(days=1200)


@pytest.mark.parametrize(
    "form",
    [
        None,
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%b %d, %Y %H:%M",
    ],
)
def test_the_season_the_weekday_and_the_hour_are_learned_from_dates_in_any_spelling(form):
    X, new = (pd.DataFrame({"when": when.strftime(form) if form else when}) for when in (MOMENTS, LATER))
    model = linear().fit(X, seasons(MOMENTS))
    assert model.column_types_ == {"when": "date"}
    assert_allclose(model.predict(new), seasons(LATER), atol=0.1)
    # Alone, such a row could have its day or its month first.
    row = np.flatnonzero((LATER.day < 13) & (LATER.day != LATER.month))[:1]
    assert_allclose(model.predict(new.iloc[row]), model.predict(new)[row], atol=1e-5)


def test_a_trend_goes_on_a_little_and_does_not_run_away():
    days = pd.date_range("2024-01-01", periods=200)
    model = linear().fit(pd.DataFrame({"day": days}), np.arange(200.0))
    later = model.predict(pd.DataFrame({"day": pd.to_datetime(["2024-07-20", "2026-01-01", "2200-01-01"])}))
    assert abs(later[0] - 201) < 0.5
    assert (later[1:] < 225).all()


def test_a_placeholder_date_is_a_gap():
    X = pd.DataFrame({"when": MOMENTS.where(np.arange(900) % 100 > 0, pd.Timestamp("1900-01-01"))})
    with pytest.warns(sl.SidelightWarning, match='"when", dates outside'):
        model = linear().fit(X, (MOMENTS - MOMENTS.min()).days)
    assert model.score(pd.DataFrame({"when": MOMENTS}), (MOMENTS - MOMENTS.min()).days) > 0.99


def test_a_day_and_a_month_that_cannot_be_told_apart_are_refused():
    X = pd.DataFrame({"when": [f"{day:02}/{month:02}/2024" for day in range(1, 7) for month in range(1, 7)]})
    with pytest.raises(ValueError, match=r'"when".*day or the month first'):
        linear().fit(X, np.arange(36))
    assert linear(column_types={"when": "category"}).fit(X, np.arange(36)).column_types_ == {
        "when": "category"
    }


def test_onnx_agrees_on_dates_long_tails_sentinels_and_far_values(tmp_path):
    rng = np.random.default_rng(0)
    days = (MOMENTS - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    X = pd.DataFrame({"tail": rng.lognormal(0, 2, 900), "when": days, "age": rng.normal(50, 9, 900)})
    y = np.log(X["tail"]) + X["tail"] / 50 + seasons(MOMENTS) + X.age / 9 + days / 300
    X.iloc[::30, 2], X.iloc[::17, 1], X.iloc[5, 0] = -99, np.nan, 1e15
    new = pd.concat([X, X * 1.1, X * -3, X * 40, X.assign(age=999.0)])
    with pytest.warns(sl.SidelightWarning):
        model = linear(column_types={"when": "date"}).fit(X, y)
    with pytest.warns(sl.SidelightWarning):
        expected = model.predict(new)
    model.export_onnx(tmp_path / "m.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], {"X": new.to_numpy()})[0]
    assert_allclose(found, expected, atol=1e-3, rtol=1e-4)


SCRIPTS = {
    "latin": ("abcdefghij", " "),
    "cyrillic": ("абвгдежзик", " "),
    "han": ("".join(map(chr, range(0x4E00, 0x4F00))), ""),
    "thai": ("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", ""),
}


def reviews(rows, script="latin", seed=0):
    """Texts of twelve words, and the sum of their words' values."""
    (letters, space), fixed = SCRIPTS[script], np.random.default_rng(1)
    words = np.array(["".join(fixed.choice(list(letters), 2 if script == "han" else 5)) for _ in range(150)])
    chosen = np.random.default_rng(seed).integers(0, 150, (rows, 12))
    return pd.DataFrame({"text": [space.join(row) for row in words[chosen]]}), fixed.normal(size=150)[
        chosen
    ].sum(axis=1)


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_in_any_script_learns_from_its_side_data(script):
    (X, score), (new, truth) = reviews(1200, script), reviews(400, script, 2)
    y = np.where(np.arange(1200) < 40, score > 0, np.nan)
    model = sl.SideClassifier(effort=0.3).fit(X, y, side=score)
    assert model.column_types_ == {"text": "text"}
    assert roc_auc_score(truth > 0, model.predict_proba(new)[:, 1]) > 0.95


def test_tasks_learn_from_text_with_and_without_side_data():
    (X, score), (new, truth) = reviews(1500), reviews(400, seed=2)
    task, new_task = np.arange(1500) % 30, np.arange(400) % 30
    few = sl.TaskRegressor().fit(X, np.where(task < 2, score, np.nan), task=task, side=score)
    many = sl.TaskRegressor().fit(X, np.where(task < 25, score, np.nan), task=task)
    assert few.score(new, truth, task=new_task) > 0.85
    assert many.score(new, truth, task=new_task) > 0.85
    assert many.partial_fit(X[:60], score[:60], task=task[:60]).score(new, truth, task=new_task) > 0.85


def test_text_as_side_data_teaches():
    text, _score = reviews(1500)
    words = TfidfVectorizer().fit_transform(text.text).toarray()
    side = text.assign(
        text=np.where(words[:, :20].sum(axis=1) > 0.4, "very good thing ", "a bad one ") + text.text
    )
    X, truth = words + np.random.default_rng(0).normal(size=words.shape) / 30, words[:, :20].sum(axis=1) > 0.4
    y = np.where(np.arange(1000) < 30, truth[:1000], np.nan)

    def auc(side):
        return roc_auc_score(
            truth[1000:],
            sl.SideClassifier(effort=0.3).fit(X[:1000], y, side=side).predict_proba(X[1000:])[:, 1],
        )

    assert auc(side[:1000]) > auc(None) + 0.15


def test_a_model_spells_out_no_word_and_onnx_names_the_text_column(tmp_path):
    X, y = reviews(300)
    X.iloc[:4, 0] += " zyxwvut"
    for model in (sl.SideRegressor(effort=0.2), sl.TaskRegressor()):
        stored = pickle.dumps(model.fit(X, y))
        assert X.text[9].split()[0].encode() not in stored
        assert b"yxw" not in stored
        with pytest.raises(ValueError, match='column "text" holds text'):
            model.export_onnx(tmp_path / "m.onnx")


@pytest.mark.parametrize("form", ["{:06}", "INV-{}", "order {}", "user{}@example.com", "{:032x}"])
def test_a_column_of_ids_is_left_out_and_named(form):
    X = pd.DataFrame(
        {"x": np.random.default_rng(0).normal(size=80), "ref": [form.format(7 * n) for n in range(80)]}
    )
    with pytest.warns(sl.SidelightWarning, match='"ref" looks like a row number or an id'):
        model = linear().fit(X, X.x + np.arange(80) / 40)
    assert model.column_types_["ref"] == "id"
    assert_array_equal(model.predict(X), model.predict(X.assign(ref="other")))


def test_given_types_win_and_stay_with_the_model(sidelight, tmp_path):
    X = pd.DataFrame(
        {"zip": [10, 20, 30] * 20, "tag": ["red hat", "blue hat"] * 30, "day": np.arange(60) * 3}
    )
    types, y = {"zip": "category", "tag": "text", "day": "date"}, np.tile([0.0, 9, 1], 20)
    model = linear(column_types={"ZIP": "category", "tag": "text", 2: "date"}).fit(X, y)
    assert model.column_types_ == types
    assert model.score(X, y) > 0.99
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    sidelight("fit t.csv --label y --regression --categorical zip --text tag --dates day -o model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.column_types_ == loaded.column_types == loaded.recipe_["column_types"] == types
    assert clone(loaded).fit(X, y).column_types_ == types
    shown = sidelight("inspect model").stdout
    assert "3 levels" in shown
    assert "n-grams" in shown
    assert "trend, weekday" in shown
    for wrong, message in [({"post": "text"}, "'post', which is no column"), ({"zip": "code"}, "use one of")]:
        with pytest.raises(ValueError, match=message):
            linear(column_types=wrong).fit(X, y)


def wide(rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = np.minimum(rng.geometric(0.002, (rows, 30)), 49_999)
    X = sparse.csr_array(
        (rng.random(columns.size) + 0.5, columns.ravel(), np.arange(rows + 1) * 30), (rows, 50_000)
    )
    return X, X @ np.random.default_rng(1).normal(size=50_000)


@pytest.mark.parametrize("rows", [300, 1500])
def test_wide_sparse_rows_do_as_well_as_in_scikit_learn(rows, tmp_path):
    (X, y), (new, truth) = wide(rows), wide(1000, 2)
    model = linear().fit(X, y)
    assert model.n_features_in_ == 50_000
    assert model.score(new, truth) > Ridge().fit(X, y).score(new, truth) - 0.05
    peer = LogisticRegression().fit(X, y > 0).score(new, truth > 0)
    assert sl.SideClassifier("none", encoder="linear").fit(X, y > 0).score(new, truth > 0) > peer - 0.03
    assert_allclose(model.predict(new[:5].toarray()), model.predict(new[:5].tocoo()), atol=1e-4)
    model.export_onnx(tmp_path / "m.onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], {"X": new[:5].toarray()})[0]
    assert_allclose(found, model.predict(new[:5]), atol=1e-3)


def test_tasks_take_sparse_rows_with_their_ids_in_a_column():
    (X, y), (new, truth) = wide(2000), wide(500, 2)
    X, new = (sparse.hstack([np.arange(rows.shape[0])[:, None] % 5, rows], "csr") for rows in (X, new))
    assert sl.TaskRegressor(task_column=0).fit(X, y).score(new, truth) > 0.6


def draw_bars(folder, count):
    """Files of many sizes and kinds, each with a bar that lies or stands."""
    rng, names = np.random.default_rng(0), []
    (folder / "png").mkdir()
    for number in range(count):
        pixels = np.full((20, 20), 255, np.uint8)
        pixels[(start := rng.integers(2, 14)) : start + 4] = 0
        size, (mode, ending) = (
            rng.integers(12, 26, 2) * (12 if number < 2 else 1),
            [("L", "png"), ("RGB", "JPG"), ("RGBA", "png")][number % 3],
        )
        names.append(f"png/{number:04}.{ending}")
        Image.fromarray(pixels.T if number % 2 else pixels).resize(tuple(size)).convert(mode).save(
            folder / names[-1]
        )
    return pd.DataFrame({"file": names, "stands": np.arange(count) % 2})


def test_a_column_of_image_files_works_from_python_and_the_command(sidelight, tmp_path):
    (tmp_path / "set").mkdir()
    table = draw_bars(tmp_path / "set", 160)
    paths = pd.DataFrame({"file": [tmp_path / "set" / name for name in table.file]})
    model = sl.SideClassifier(encoder="conv", epochs=15).fit(paths[:100], table.stands[:100])
    assert model.column_types_ == {"file": "image"}
    assert model.score(paths[100:], table.stands[100:]) > 0.95
    with pytest.raises(ValueError, match='column "file" holds the paths of images'):
        model.export_onnx(tmp_path / "m.onnx")

    table.assign(stands=table.stands.where(table.index < 100)).to_csv(tmp_path / "set/t.csv", index=False)
    sidelight("fit set/t.csv --label stands --effort 0.2 -o model")
    assert (
        pd.read_csv(io.StringIO(sidelight("predict model set/t.csv").stdout)).prediction == table.stands
    ).mean() > 0.95

    (tmp_path / "set" / table.file[5]).write_text("no image")
    assert "0005.png cannot be read" in sidelight("predict model set/t.csv", status=1).stderr
    (tmp_path / "set" / table.file[5]).unlink()
    assert (
        'line 7, column "file": there is no image file'
        in sidelight("predict model set/t.csv", status=1).stderr
    )


AMOUNTS = {
    "$7.26": 7.26,
    "1,234.50": 1234.5,
    "(1.525)": -1.525,
    "1.525-": -1.525,
    "-$3": -3,
    "($1,000.5)": -1000.5,
    "１２": 12,
}


def test_amounts_and_spreadsheet_errors_are_read_in_python_and_the_command(sidelight, tmp_path):
    x = np.linspace(-2000, 2000, 41)
    model = linear().fit(pd.DataFrame({"a": x}), x)
    model.save(tmp_path / "model")
    for cells in (AMOUNTS | {"#DIV/0!": 0, "#N/A": 0}, {"12%": 0.12, "-7.5 %": -0.075}):
        frame = pd.DataFrame({"a": list(cells), "other": 1})
        frame.to_csv(tmp_path / "t.csv", index=False)
        for found in (
            model.predict(frame),
            pd.read_csv(io.StringIO(sidelight("predict model t.csv").stdout)).prediction,
        ):
            assert_allclose(found, list(cells.values()), rtol=1e-3, atol=1e-3)
    with pytest.raises(ValueError, match="different units"):
        model.predict(pd.DataFrame({"a": ["$5", "€5"]}))


def test_a_workbook_gives_what_its_sheet_gives_as_csv(sidelight, tmp_path):
    frame = pd.DataFrame({"when": MOMENTS, "note": ['a "b",\nc', "d", None] * 300, "y": seasons(MOMENTS)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Read me"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="2024", index=False, startrow=3, startcol=1)
        book.sheets["2024"]["A1"] = "Sales by hour"
    flags = "--label y --pattern none --encoder linear"
    sidelight(f"fit t.csv {flags} -o csv")
    assert 'sheet "2024" is read' in sidelight(f"fit t.xlsx {flags} -o xlsx").stderr
    assert_allclose(
        sl.load(tmp_path / "csv").predict(frame), sl.load(tmp_path / "xlsx").predict(frame), atol=1e-3
    )

    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        frame.assign(y=frame.y.astype(object).where(frame.index != 3, "oops")).to_excel(
            book, sheet_name="2025", index=False
        )
    assert (
        '"Notes", "2024", "2025"; choose one with --sheet'
        in sidelight(f"fit t.xlsx {flags} -o m", status=1).stderr
    )
    assert (
        'sheet "2025", line 5, column "y"'
        in sidelight(f"fit t.xlsx {flags} --sheet 2025 -o m", status=1).stderr
    )
    sidelight(f"fit t.xlsx {flags} --sheet 2 -o m")
