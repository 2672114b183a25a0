"""Dates, times, amounts, names and images are read as their writers meant them, in every container."""

import datetime
import io
import struct
import zlib
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.linear_model import Ridge

import sidelight as sl

ROWS = 200
FLAGS = "--label y --regression --pattern none --encoder linear --learner linear --penalty 0.0001"
OPTIONS = {"encoder": "linear", "learner": "linear", "penalty": 1e-4}
STEPS = np.random.default_rng(0).integers(0, 700 * 24, ROWS)
HOURS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(STEPS, unit="h"))
DAYS = HOURS.dt.normalize()
ZONED = HOURS.dt.tz_localize("UTC").dt.tz_convert("America/Los_Angeles")
CLOCK = ZONED.dt.tz_localize(None)


def linear(**options):
    return sl.SideRegressor("none", **OPTIONS, **options)


def frame(cells):
    return pd.DataFrame({"v": cells})


def rhythm(moments):
    """A label that a shift of an hour, a day or a century would spoil."""
    trend = (moments - moments.min()) / (moments.max() - moments.min())
    return (3.0 * (moments.dt.day_of_week >= 5) + np.cos(2 * np.pi * moments.dt.hour / 24) + trend).to_numpy()


@pytest.fixture
def check_reading(sidelight, tmp_path):
    """Check that `written` and `plain` cells fit `y` alike, within and across Python and the command."""

    def check(written, plain, y, flags="", file="t.csv"):
        table = frame(written).assign(y=y)
        if file == "t.csv":
            table.to_csv(tmp_path / file, index=False)
        else:
            table.to_parquet(tmp_path / file)
        sidelight(f"fit {file} {FLAGS} {flags} -o command")
        models = {"command": sl.load(tmp_path / "command"), "plain": linear().fit(frame(plain), y)}
        if not flags:
            models["python"] = linear().fit(frame(written), y)
        for name, model in models.items():
            assert_allclose(model.predict(frame(plain)), y, atol=0.03, err_msg=name)
            if name == "plain" and (flags or model.column_types_["v"] == "number"):
                continue  # It was never shown the form or the unit.
            assert_allclose(model.predict(frame(written)), y, atol=0.03, err_msg=name)
            model.save(tmp_path / name)
            printed = sidelight(f"predict {name} {file}").stdout
            assert_allclose(pd.read_csv(io.StringIO(printed)).prediction, y, atol=0.03, err_msg=name)
        return models

    return check


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    "zoned", [ZONED, ZONED.dt.as_unit("s").dt.tz_convert("+05:30")], ids=["name", "offset"]
)
def test_a_zoned_timestamp_is_read_on_its_own_clock(zoned, file, check_reading):
    clock = zoned.dt.tz_localize(None)
    check_reading(zoned, clock, rhythm(clock), file=file)


def test_every_container_gives_a_timestamps_own_clock():
    model = linear().fit(frame(ZONED), rhythm(CLOCK))
    table = pa.table({"other": np.zeros(ROWS), "v": ZONED})
    for rows in (
        table,
        pl.from_arrow(table),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        frame(ZONED.astype(object)),
        frame(ZONED.dt.strftime("%Y-%m-%d %H:%M %Z")),
        frame(ZONED.dt.strftime("%Y-%m-%dT%H:%M:%S%z[America/Los_Angeles]")),
    ):
        assert_allclose(model.predict(rows), rhythm(CLOCK), atol=0.03)
    noon = datetime.datetime(2023, 6, 2, 12, tzinfo=ZoneInfo("America/Los_Angeles"))
    one_moment = [noon, noon.astimezone(ZoneInfo("Asia/Tokyo")), None]
    on_their_clocks = pd.to_datetime(["2023-06-02 12:00", "2023-06-03 04:00", None])
    assert_allclose(model.predict(frame(one_moment)), model.predict(frame(on_their_clocks)), atol=1e-5)


def test_a_model_of_format_2_still_reads_utc_and_its_own_century(sidelight, tmp_path):
    path = Path(__file__).parent / "fixtures" / "format-2" / "dates.safetensors"
    model = sl.load(path)
    expected = model.predict(frame(HOURS))
    assert_allclose(expected, rhythm(HOURS), atol=0.03)
    for cells in (ZONED, ZONED.astype(str)):
        assert_allclose(model.predict(frame(cells)), expected, atol=1e-5)
    frame(ZONED).to_parquet(tmp_path / "t.parquet")
    frame(ZONED).to_csv(tmp_path / "t.csv", index=False)
    for file in ("t.parquet", "t.csv"):
        printed = sidelight(f"predict {path} {file}").stdout
        assert_allclose(pd.read_csv(io.StringIO(printed)).prediction, expected, atol=1e-4)
    assert_array_equal(model.predict(frame(["15-Mar-71"])), model.predict(frame(["1971-03-15"])))


@pytest.mark.parametrize("form", ["%d %b %y", "%m/%d/%y", "%d.%m.%y", "%d%b%Y"])
def test_common_forms_of_dates_need_no_flag(form, check_reading):
    check_reading(DAYS.dt.strftime(form), DAYS, rhythm(DAYS))


@pytest.mark.parametrize("file", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("kind", [int, str])
def test_digits_are_dates(kind, file, check_reading):
    check_reading(DAYS.dt.strftime("%Y%m%d").astype(kind), DAYS, rhythm(DAYS), file=file)


def test_digits_may_have_placeholders_and_other_numbers_stay_numbers():
    digits = DAYS.dt.strftime("%Y%m%d").astype(int)
    model = linear().fit(frame(digits.where(np.arange(ROWS) % 9 > 0, 0)), rhythm(DAYS))
    assert_array_equal(model.predict(frame([0, 99999999])), model.predict(frame([np.nan, np.nan])))
    with pytest.raises(ValueError, match="20241345 is not a date"):
        model.predict(frame([20241345]))
    prices = frame(20_000_000 + 17 * STEPS)
    assert linear().fit(prices, STEPS).column_types_ == {"v": "number"}
    assert linear(column_types={"v": "number"}).fit(frame(digits), STEPS).column_types_ == {"v": "number"}


def test_an_update_may_bring_dates_in_another_form():
    digits, y = DAYS.dt.strftime("%Y%m%d").astype(int), rhythm(DAYS)
    model = linear().fit(frame(digits[:100]), y[:100]).partial_fit(frame(DAYS[100:]), y[100:])
    assert_allclose(model.predict(frame(digits)), y, atol=0.05)


@pytest.mark.parametrize(("first", "years"), [(1926, 85), (1955, 10), (2019, 30)])
def test_years_of_two_digits_stay_together(first, years, check_reading):
    days = pd.Series(
        pd.Timestamp(first, 1, 1) + pd.to_timedelta(STEPS * years * 365 // STEPS.max(), unit="D")
    )
    trend = ((days - days.min()).dt.days / 3650).to_numpy()
    check_reading(days.dt.strftime("%d-%b-%y"), days, trend)


def test_a_year_that_may_be_first_is_refused():
    with pytest.raises(ValueError, match="year first or last"):
        linear().fit(frame(DAYS.dt.strftime("%y/%m/%d")), STEPS)


MONDAYS = DAYS - pd.to_timedelta(DAYS.dt.day_of_week, unit="D")
MONTHS = DAYS.dt.to_period("M").dt.start_time
GIVEN_FORMS = {
    "%d.%m.%Y %Hh": HOURS.dt.strftime("%d.%m.%Y %Hh"),
    "%c": HOURS.dt.strftime("%c"),
    "%D %r": HOURS.dt.strftime("%m/%d/%y %I:%M:%S %p"),
    "%s": (HOURS - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
    "%Y-%j": DAYS.dt.strftime("%Y-%j"),
    "%G-W%V": MONDAYS.dt.strftime("%G-W%V"),
    "%m/%y": MONTHS.dt.strftime("%m/%y"),
    "%Y%m": MONTHS.dt.strftime("%Y%m").astype(int),
}


@pytest.mark.parametrize("form", GIVEN_FORMS)
def test_any_date_format_is_followed(form, check_reading):
    moments = {"%Y-%j": DAYS, "%G-W%V": MONDAYS, "%m/%y": MONTHS, "%Y%m": MONTHS}.get(form, HOURS)
    y = ((moments - moments.min()) / pd.Timedelta(days=10)).to_numpy()
    file = "t.parquet" if form == "%s" else "t.csv"
    check_reading(GIVEN_FORMS[form], moments, y, f"--dates v --date-format '{form}'", file)


def test_a_date_format_leaves_other_numbers_alone_and_must_be_valid(sidelight, tmp_path):
    frame(GIVEN_FORMS["%s"]).assign(count=STEPS % 7, y=STEPS).to_csv(tmp_path / "t.csv", index=False)
    sidelight(f"fit t.csv {FLAGS} --date-format %s -o model")
    assert sl.load(tmp_path / "model").column_types_ == {"v": "date", "count": "number"}
    assert "strftime" in sidelight(f"fit t.csv {FLAGS} --date-format %Y-%Q -o model", status=2).stderr


def test_the_day_of_the_month_is_a_cycle_also_in_onnx(tmp_path):
    def wave(days):
        return np.cos(2 * np.pi * (days.day - 0.5) / days.days_in_month)

    model = linear().fit(frame(DAYS), wave(pd.DatetimeIndex(DAYS)))
    later = pd.date_range("2025-01-01", "2025-12-31")
    assert_allclose(model.predict(frame(later)), wave(later), atol=0.05)
    model.export_onnx(tmp_path / "m.onnx")
    # They pass the leap day of 2000, and those that 1900 and 2100 lack.
    days = np.r_[np.nan, -25_600:-25_400, -40.5:40, 10_900:11_100, 47_400:47_600]
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert_allclose(
        session.run(["prediction"], {"X": days[:, None]})[0], model.predict(frame(days)), atol=1e-3
    )


MINUTES = STEPS % 1440
AMOUNTS = STEPS % 300 / 10 - 5
WRITTEN_NUMBERS = {
    "time": ([f"{one // 60}:{one % 60:02}" for one in MINUTES], MINUTES / 1440),
    "twelve hours": (pd.to_datetime(MINUTES, unit="m").strftime("%I:%M %p"), MINUTES / 1440),
    "long duration": ([f"{one // 6}:{one % 6}0:00" for one in MINUTES], MINUTES / 144),
    "timedelta": ([str(pd.Timedelta(hours=one - 50)) for one in MINUTES], (MINUTES - 50) / 24),
    "recurring decimals": ([f"{one:.1f}" for one in STEPS % 20 / 10], STEPS % 20 / 10),
    "currency code": ([f"USD {one:.2f}" for one in AMOUNTS], AMOUNTS),
    "comma and unit": ([f"{one:.1f} km/h".replace(".", ",") for one in AMOUNTS], AMOUNTS),
    "no space": ([f"{one:.1f}°C" for one in AMOUNTS], AMOUNTS),
    "plural": ([f"{one} night{'s' * (one != 1)}" for one in map(int, STEPS % 14)], STEPS % 14.0),
}


@pytest.mark.parametrize("name", WRITTEN_NUMBERS)
def test_times_and_amounts_are_numbers(name, check_reading):
    written, plain = WRITTEN_NUMBERS[name]
    check_reading(written, plain, plain / plain.std())


def test_another_unit_is_refused_in_fit_and_in_prediction(check_reading, sidelight, tmp_path):
    kilos = [f"{one:.1f} kg" for one in AMOUNTS]
    models = check_reading(kilos, AMOUNTS, AMOUNTS)
    frame(["3 lb"]).to_csv(tmp_path / "new.csv", index=False)
    for name in ("python", "command"):
        with pytest.raises(ValueError, match=r'"3 lb".*"kg" have different units'):
            models[name].predict(frame(["3 lb"]))
        assert "different units" in sidelight(f"predict {name} new.csv", status=1).stderr
    with pytest.raises(ValueError, match="not a number"):
        models["plain"].predict(frame(["12 k"]))
    races = [f"{one}:30" if one < 60 else f"1:{one - 60:02}:30" for one in 40 + STEPS % 40]
    for cells, cause in [(kilos[:120] + ["500g"] * 80, "different units"), (races, "hours or minutes")]:
        with pytest.raises(ValueError, match=cause):
            linear().fit(frame(cells), AMOUNTS)
        frame(cells).assign(y=AMOUNTS).to_csv(tmp_path / "t.csv", index=False)
        assert cause in sidelight(f"fit t.csv {FLAGS} -o model", status=1).stderr


@pytest.mark.parametrize("form", ["SKU {}", "{}B", "{}", "1.{}.0", "{0} {1}", "{}:1"])
def test_codes_with_digits_stay_categories(form):
    cells = [form.format(one, ["Oak", "Elm", "Ash"][one % 3]) for one in STEPS % 20]
    assert linear().fit(frame(cells), STEPS).column_types_ == {"v": "category"}


@pytest.mark.filterwarnings("ignore:.*looks like a row number")
@pytest.mark.parametrize(("letters", "word"), [("北京上海广州深圳天津重庆市区县", 2), ("กขคงจฉชซญดตถทนบ", 4)])
def test_a_script_without_spaces_has_ids_places_and_text(letters, word):
    rng = np.random.default_rng(0)

    def phrases(count, words):
        return ["".join(rng.choice(list(letters), words * word)) for _ in range(count)]

    prefix = phrases(1, 2)[0]
    X = pd.DataFrame(
        {
            "order": [f"{prefix}A{7919 * row:X}" for row in range(ROWS)],
            "place": phrases(40, 3) * 5,
            "review": phrases(ROWS, 8),
        }
    )
    assert linear().fit(X, STEPS).column_types_ == {"order": "id", "place": "category", "review": "text"}


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())], ids=str
)
def test_a_single_row_may_have_a_null_string(kind):
    model = linear().fit(frame(["a", "b"] * 10), [1.0, 3.0] * 10)
    row = pa.table({"v": pa.array([None], kind)})
    for rows in (row, pl.from_arrow(row), row.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_allclose(model.predict(rows), 2, atol=0.01)


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_task_ids_may_be_timestamps_in_any_unit(unit):
    task, x = HOURS[np.arange(60) % 3], np.random.default_rng(0).normal(size=(60, 1))
    model = sl.TaskRegressor(encoder="linear").fit(x, x[:, 0] + 5 * (np.arange(60) % 3), task=task)
    for ids in (pl.Series(task).dt.cast_time_unit(unit), pa.array(task.dt.as_unit(unit))):
        assert_array_equal(model.predict(x, task=ids), model.predict(x, task=task))


def test_a_column_that_is_named_twice_is_refused():
    X = pd.DataFrame({"x": STEPS, "store": STEPS % 3})
    with pytest.raises(ValueError, match="two columns are named 'store'"):
        sl.TaskRegressor(task_column="store").fit(pd.concat([X, X.store], axis=1), STEPS)
    with pytest.raises(ValueError, match="name it once"):
        linear(column_types={"store": "category", 1: "number"}).fit(X, STEPS)


@pytest.mark.parametrize(("level", "spread"), [(2020, 3), (40.7, 0.05)])
def test_a_full_column_among_sparse_ones_is_centred(level, spread, tmp_path):
    rng = np.random.default_rng(0)
    flags, z = np.eye(300)[rng.integers(0, 300, 600)], rng.normal(size=600)
    X, y = sparse.csr_array(np.c_[flags, level + spread * z]), z + rng.normal(0, 0.1, 600)
    model = sl.SideRegressor("none", encoder="linear", learner="linear").fit(X[:400], y[:400])
    standard = np.c_[flags, z]
    assert (
        model.score(X[400:], y[400:])
        > Ridge().fit(standard[:400], y[:400]).score(standard[400:], y[400:]) - 0.02
    )
    model.export_onnx(tmp_path / "m.onnx")
    rows = X[400:410].toarray()
    rows[0, -1], rows[1, -1] = 0, np.nan
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], {"X": rows})[0]
    assert_allclose(found, model.predict(sparse.csr_array(rows)), atol=1e-3, rtol=1e-4)


@pytest.fixture
def brightness(tmp_path):
    """A model that tells how bright a grey image is."""
    levels = np.linspace(0, 255, 12).round()
    for level in levels:
        Image.new("L", (4, 4), int(level)).save(tmp_path / f"{level}.png")
    return linear().fit(frame([tmp_path / f"{level}.png" for level in levels]), levels)


def test_a_transparent_pixel_is_white_whatever_its_colour(brightness, tmp_path):
    pixels = np.zeros((400, 400, 4), np.uint8)
    pixels[::2] = 100, 100, 100, 255
    Image.fromarray(pixels).save(tmp_path / "stripes.png")
    assert_allclose(brightness.predict(frame([tmp_path / "stripes.png"])), (100 + 255) / 2, atol=2)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_must_be_whole_but_may_have_more_after_it(mode, progressive, brightness, tmp_path):
    pixels, path = np.random.default_rng(0).integers(0, 120, (64, 64), np.uint8), tmp_path / "photo.jpg"
    Image.fromarray(pixels).convert(mode).save(path, progressive=progressive)
    whole = path.read_bytes()
    path.write_bytes(whole + b"a film that a phone adds")
    assert_allclose(brightness.predict(frame([path])), pixels.mean(), atol=3)
    for share in (0.5, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(ValueError, match=r"photo\.jpg.*cut short"):
            brightness.predict(frame([path]))


def png_of_16_bits(colour):
    """One pixel. Pillow writes colour only in 8 bits."""

    def chunk(body):
        return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(struct.pack(">B3H", 0, *colour))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def test_dim_colour_of_16_bits_is_no_grey(tmp_path):
    colours = np.random.default_rng(0).integers(0, 1024, (20, 3))
    paths = [tmp_path / f"{number}.png" for number in range(20)]
    for path, colour in zip(paths, colours, strict=True):
        path.write_bytes(png_of_16_bits(colour))
    redness = colours[:, 0] - colours[:, 2]
    assert linear().fit(frame(paths), redness).score(frame(paths), redness) > 0.99


@pytest.mark.parametrize(
    "levels",
    [
        [f"3.{minor}" for minor in range(1, 14)],
        [f"{hour:02}:00" for hour in range(8, 20)] + ["Closed"],
        [f"{2**power}GB" for power in range(10)] + ["1TB", "2TB"],
        [f"2010{month:02}01" for month in range(1, 13)],
    ],
    ids=["versions", "slots", "sizes", "articles"],
)
def test_a_few_recurring_values_that_look_like_quantities_stay_levels(levels):
    rng = np.random.default_rng(0)
    level = np.arange(ROWS) % len(levels)
    X, y = frame(np.array(levels)[level]), rng.normal(size=len(levels))[level]
    assert linear().fit(X, y).score(X, y) > 0.99


def test_one_of_a_thing_may_have_another_word_but_milli_is_not_mega():
    count = np.arange(ROWS) % 40 + 1
    people = frame([f"{one} {'person' if one == 1 else 'people'}" for one in count])
    assert_allclose(linear().fit(people, count).predict(people[:2]), [1, 2], atol=0.01)
    power = linear().fit(frame([f"{one} mW" for one in count]), count)
    with pytest.raises(ValueError, match="different units"):
        power.predict(frame(["5 MW"]))


def test_dates_of_the_coming_decades_keep_their_century():
    due = pd.Series(pd.date_range("2026-01-01", "2045-12-31", ROWS).normalize())
    model = linear().fit(frame(due.dt.strftime("%d-%b-%y")), due.dt.year)
    assert_allclose(model.predict(frame(["2030-07-01", "2040-07-01"])), [2030, 2040], atol=0.5)


def test_an_open_end_among_digits_is_a_gap_however_often_it_occurs():
    days = (DAYS - DAYS.min()).dt.days.to_numpy()
    digits = np.where(np.arange(ROWS) % 5, DAYS.dt.strftime("%Y%m%d").astype(int), 99991231)
    is_date = digits < 99990000
    assert linear().fit(frame(digits), days).score(frame(digits[is_date]), days[is_date]) > 0.99
