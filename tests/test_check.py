"""`check`, and what `predict` says of rows that are unlike those of the fit."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits

import sidelight as sl


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(11, 0.6, rows).round(),
            "home": rng.choice(["RENT", "OWN", "MORTGAGE"], rows, p=[0.4, 0.15, 0.45]),
            "debt": rng.gamma(4, 5, rows),
            "height": rng.normal(170, 10, rows),
            "late": np.where(rng.random(rows) < 0.3, np.nan, rng.poisson(0.2, rows)),
            "job": [f"job {rank}" for rank in rng.zipf(1.6, rows)],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D"),
        }
    )
    rate = 40 - 2 * np.log(table.income) + 2 * (table.home == "RENT") + 0.1 * table.debt
    return table, rate.to_numpy() + 0.3 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def model():
    table, rate = loans(2000, 0)
    return sl.SideRegressor(effort=0.3).fit(table, np.where(np.arange(2000) < 300, rate, np.nan))


def broken(table):
    return table.assign(income=table.income / 1000, home=table.home.replace("RENT", "Renting"), debt=np.nan)


@pytest.mark.parametrize("rows", [50, 5000])
def test_a_broken_feed_is_named_column_by_column(model, rows):
    found = model.check(broken(loans(rows, 1)[0]))
    assert (found.ok, found.matters, found.rows) == (False, True, rows)
    changes = {name: (one["change"], one["matters"]) for name, one in found.columns.items()}
    assert changes == {"income": ("units", True), "home": ("unseen levels", True), "debt": ("gaps", True)}
    assert '"Renting". "RENT" has gone' in str(found)
    assert 800 < float(found.columns["income"]["message"].split("1/")[1].split()[0]) < 1250


@pytest.mark.parametrize(("rows", "draws"), [(1, 40), (50, 200), (1000, 40), (50_000, 3)])
def test_fresh_rows_of_the_same_table_pass(model, rows, draws):
    tables = [loans(rows, 100 + seed)[0] for seed in range(draws)]
    assert np.mean([not model.check(table).ok for table in tables]) <= 0.05
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for table in tables:
            model.predict(table)
    assert len(caught) <= 0.05 * draws


@pytest.mark.parametrize(
    ("column", "change", "mend", "matters"),
    [
        ("height", "units", lambda values: values / 2.54, False),
        ("debt", "units", lambda values: values * 2, True),
        ("debt", "shift", lambda values: values.clip(lower=20), True),
        ("height", "shift", lambda values: values + 10, False),
        ("debt", "far values", lambda values: values.mask(values.index % 20 == 0, 500), True),
        ("late", "gaps", lambda values: values.mask(values.index % 2 == 0), False),
        ("home", "shift", lambda values: values.replace("MORTGAGE", "RENT"), True),
    ],
)
def test_each_kind_of_change_and_whether_it_matters(model, column, change, mend, matters):
    table = loans(1000, 2)[0]
    found = model.check(table.assign(**{column: mend(table[column])}))
    assert [(name, one["change"], one["matters"]) for name, one in found.columns.items()] == [
        (column, change, matters)
    ]
    assert found.matters == matters


def test_later_dates_are_expected(model):
    table = loans(500, 3)[0]
    assert model.check(table.assign(day=table.day + pd.Timedelta(days=400))).ok
    assert list(model.check(table.assign(day=table.day + pd.Timedelta(days=9000))).columns) == ["day"]


@pytest.mark.parametrize("hours", [24, 1])
def test_a_stopped_clock_is_named_and_the_rows_of_one_day_are_not(hours):
    rng = np.random.default_rng(0)

    def rows(first_day, days):
        at = pd.Timestamp("2024-01-01") + pd.to_timedelta(first_day + days * rng.random(600), "D")
        return pd.DataFrame({"at": at.floor("s" if hours == 1 else "D"), "x": rng.normal(size=600)})

    old, new = rows(0, 200), rows(150, 60)
    model = sl.SideRegressor(effort=0.3).fit(old, old.x + np.cos(old["at"].dt.hour) + old["at"].dt.weekday)
    assert model.check(new).ok
    assert model.check(rows(210, 1)).ok
    stopped = [new.assign(at=old["at"][0]), new.assign(at=new["at"].mask(new.index > 400, old["at"][0]))]
    stopped += [new.assign(at=new["at"].dt.floor("D"))] * (hours == 1)
    for table in stopped:
        assert model.check(table).columns["at"]["change"] == "stopped clock"


@pytest.mark.parametrize("step", ["MS", "W", "7h"])
def test_dates_that_many_rows_share_are_no_stopped_clock(step):
    rng, dates = np.random.default_rng(0), pd.date_range("2024-01-01", periods=12, freq=step)

    def draw(rows, dates):
        return pd.DataFrame({"at": rng.choice(dates, rows), "x": rng.normal(size=rows)})

    model = sl.SideRegressor("none", encoder="linear").fit(draw(200, dates[:-1]), rng.normal(size=200))
    assert sum(not model.check(draw(2000, dates[:-1])).ok for _ in range(20)) <= 1
    assert model.check(draw(2000, dates[-1:])).ok


@pytest.mark.parametrize(("levels", "rows"), [(400, 1000), (60, 200), (2000, 10_000)])
def test_fresh_rows_of_many_levels_pass(levels, rows):
    rng = np.random.default_rng(0)

    def draw():
        return pd.DataFrame(
            {"city": [f"c{one}" for one in rng.integers(0, levels, rows)], "x": rng.random(rows)}
        )

    models = [sl.SideRegressor("none", encoder="linear").fit(draw(), rng.random(rows)) for _ in range(10)]
    assert np.mean([not model.check(draw()).ok for model in models for _ in range(6)]) <= 0.05


@pytest.mark.parametrize("levels", [3, 40])
def test_a_rare_level_that_has_grown_is_named(levels):
    rng, names = np.random.default_rng(0), [f"plan {one}" for one in range(levels)]

    def draw(share):
        plan = np.where(rng.random(2000) < share, "trial", rng.choice(names, 2000))
        return pd.DataFrame({"plan": plan, "x": rng.normal(size=2000)})

    old = draw(0.01)
    model = sl.SideRegressor("none", encoder="linear").fit(old, old.x + 6 * (old.plan == "trial"))
    found = model.check(draw(0.09))
    assert found.matters
    assert '"trial"' in found.columns["plan"]["message"]


@pytest.mark.parametrize("differing", ["levels", "gaps", "spread", "rare levels"])
def test_a_task_s_own_rows_pass_however_tasks_differ(differing):
    rng, task = np.random.default_rng(0), np.arange(3000) // 100
    noise = rng.normal(size=3000)
    values = {
        "levels": np.where(noise < 0, "p", np.array(list("qrstu"))[task % 5]),
        "gaps": np.where(task % 5 == 0, np.nan, noise),
        "spread": noise * (1 + task % 5),
        "rare levels": np.where(task % 5 == 0, [f"c{row // 2}" for row in range(3000)], "p"),
    }
    X = pd.DataFrame({"a": rng.normal(size=3000), "b": values[differing]})
    model = sl.TaskRegressor("pooled", column_types={"b": "category"} if "levels" in differing else None)
    model.fit(X, X.a, task=task)
    assert np.mean([not model.check(X[task == one], task=task[task == one]).ok for one in range(30)]) <= 0.05
    assert list(model.check(X[:100].assign(a=np.nan), task=task[:100]).columns) == ["a"]


def test_predict_names_gross_cases_even_in_one_row(model):
    table = broken(loans(100, 1)[0])
    with pytest.warns(
        sl.SidelightWarning, match='"income" .*smaller; check its units.*"home" .*"debt" is empty'
    ):
        model.predict(table)
    with pytest.warns(sl.SidelightWarning, match='"income"'):
        model.predict(table[:1])


@pytest.mark.parametrize("factor", [16, 255, 1 / 16])
@pytest.mark.parametrize("shape", [(64,), (8, 8)], ids=["table", "image"])
def test_pixels_in_other_units_get_no_confidence(shape, factor):
    X, y = load_digits(return_X_y=True)
    X = X.reshape(-1, *shape) / 16
    model = sl.SideClassifier(effort=0.3).fit(X[:1000], np.where(np.arange(1000) < 200, y[:1000], np.nan))
    assert model.predict_proba(X[1000:]).max(1).mean() > 0.85
    with pytest.warns(sl.SidelightWarning, match="units"):
        assert model.predict_proba(factor * X[1000:]).max(1).mean() < 0.3


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
def test_onnx_is_as_unsure_of_faint_or_glaring_pixels(tmp_path):
    X, y = load_digits(return_X_y=True)
    model, rows = (
        sl.SideClassifier(learner="linear").fit(X[:300], y[:300]),
        np.outer([1, 0.3, 0.1, 0, 3, 16], X[400]),
    )
    model.export_onnx(tmp_path / "model.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], {"X": rows})
    assert_allclose(found, model.predict_proba(rows), atol=1e-4)


def devices(seed, rows=100):
    task, rng = np.arange(20 * rows) % 20, np.random.default_rng(seed)
    X = np.random.default_rng(99).normal(0, 2, (20, 3))[task] + rng.normal(size=(len(task), 3))
    return pd.DataFrame(X, columns=["heat", "hum", "load"]), task


def test_a_task_that_has_moved_is_named_and_one_that_is_only_its_own_is_not():
    X, task = devices(0)
    model = sl.TaskRegressor(effort=0.3).fit(X, X.heat.where(task < 6), task=task)
    assert sum(not model.check(*devices(seed, 10)[:1], task=task[:200]).ok for seed in range(1, 41)) <= 2
    new = devices(1)[0]
    assert all(model.check(new[task == one], task=task[task == one]).ok for one in range(20))
    found = model.check(new.assign(hum=new.hum + 2 * (task == 13)), task=task)
    assert (found.ok, found.columns, list(found.tasks)) == (False, {}, [13])
    assert (found.tasks[13]["column"], found.tasks[13]["shift"]) == ("hum", pytest.approx(2, abs=0.4))
    assert model.check(new).ok


def test_rows_that_partial_fit_has_learned_from_are_far_no_more():
    X, task = devices(0)
    model, far = (
        sl.TaskClassifier(learner="linear").fit(X, X.hum > 0, task=task),
        X[:200] + np.array([40, 0, 0]),
    )
    with pytest.warns(sl.SidelightWarning, match="heat"):
        model.predict_proba(far, task=[50] * 200)
    model.partial_fit(far, far.hum > 0, task=[50] * 200)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert model.predict_proba(far, task=[50] * 200).max(1).mean() > 0.85


def test_columns_without_names_and_rows_without_any():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = sl.SideRegressor(learner="linear").fit(X, X[:, 1])
    assert list(model.check(X * [1, 100, 1]).columns) == [1]
    with pytest.raises(ValueError, match="no rows"):
        model.check(X[:0])


def sensors(rows, seed, columns=12):
    """Columns that follow three hidden causes, each with mean 0 and variance 1."""
    loadings = np.random.default_rng(99).normal(size=(3, columns))
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 3)) @ (loadings / np.linalg.norm(loadings, axis=0))
    values += 0.1 * rng.normal(size=values.shape)
    return pd.DataFrame(values).add_prefix("s")


def ridge(X, y):
    return sl.SideRegressor(learner="ridge").fit(X, y)


def shuffle(table, columns, share=1.0):
    """The table with these columns of its first rows taken from other rows."""
    broken, count = table.copy(), int(share * len(table))
    for column in columns:
        broken.loc[: count - 1, column] = np.roll(table[column][:count], 1)
    return broken


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
@pytest.mark.parametrize("columns", [12, 150])
@pytest.mark.parametrize(
    ("fault", "named", "share"),
    [
        (lambda X: shuffle(X, ["s0"]), {"s0"}, 1),
        (lambda X: shuffle(X, ["s0"], 0.08), {"s0"}, 0.08),
        (lambda X: shuffle(X, ["s5"]), {"s5"}, 1),
        (lambda X: X.assign(s0=X.s1, s1=X.s0), {"s0", "s1"}, 1),
        (lambda X: shuffle(X, ["s0", "s1", "s2"]), {"s0", "s1", "s2"}, 1),
    ],
    ids=["shuffled", "a few rows", "unused", "swapped", "joined"],
)
def test_columns_out_of_step_are_one_finding_with_its_true_effect(columns, fault, named, share):
    X, new = sensors(1000, 0, columns), sensors(500, 1, columns)
    model = ridge(X, X.s0)
    assert model.check(new).ok
    ((name, found),) = model.check(fault(new)).columns.items()
    assert (found["change"], {name, *found["others"]}) == ("relations", named)
    assert 0.4 * share < found["share"] < 1.2 * share
    truth = np.sqrt(np.mean((model.predict(fault(new)) - model.predict(new)) ** 2)) / X.s0.std()
    assert found["effect"] == pytest.approx(truth, rel=0.3, abs=0.02)
    assert found["matters"] == (truth > 0.1)


@pytest.mark.parametrize("used", ["a", "b"])
def test_of_two_columns_that_part_both_are_named_since_either_may_be_at_fault(used):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=list("abc"))
    X["b"] = X.a + 0.3 * X.b
    found = ridge(X[500:], X[used][500:]).check(shuffle(X[:500], [used]))
    ((name, one),) = found.columns.items()
    assert ({name, *one["others"]}, found.matters) == ({"a", "b"}, True)


def test_a_category_that_no_longer_follows_a_number_is_named():
    X = sensors(1500, 0)
    X["zone"] = np.where(X.s0 > 0, "hot", "cold")
    assert list(ridge(X[500:], X.s1[500:]).check(shuffle(X[:500], ["zone"])).columns) == ["zone"]


def test_a_column_s_own_finding_is_not_repeated_and_hides_no_other():
    X, new = sensors(1000, 0), sensors(500, 1)
    model = ridge(X, X.s0)
    for values in (new.s3 * 100, new.s3 + 1, np.nan):
        assert list(model.check(new.assign(s3=values)).columns) == ["s3"]
        found = model.check(shuffle(new.assign(s3=values), ["s0"])).columns
        assert (set(found), found["s0"]["change"]) == ({"s0", "s3"}, "relations")


def test_a_shifted_spectrum_is_one_finding_that_matters_and_predict_warns_of_it(tmp_path):
    rng, channel = np.random.default_rng(0), np.arange(121)
    peaks = np.exp(-0.5 * ((channel - np.array([[30], [55], [62], [90]])) / 8) ** 2)
    amounts = rng.uniform(0.5, 1.5, (400, 4))
    X = amounts @ peaks + rng.normal(0, 0.001, (400, 121)) + rng.normal(0, 0.3, (400, 1))
    ridge(X[:200, :-1], amounts[:200, 1]).save(tmp_path / "model.safetensors")
    model = sl.load(tmp_path / "model.safetensors")
    found = model.check(X[200:, 1:])
    (one,) = found.columns.values()
    assert (one["change"], one["matters"], len(str(found).splitlines())) == ("relations", True, 2)
    assert one["share"] > 0.95
    moved = model.predict(X[200:, :-1])
    with pytest.warns(sl.SidelightWarning):
        moved -= model.predict(X[200:, 1:])
    assert one["effect"] == pytest.approx(np.sqrt(np.mean(moved**2)) / amounts[:, 1].std(), rel=0.3)
    assert all(isinstance(other, int) for other in one["others"])
    for rows in (1, 4, 200):
        assert not warnings_of(model, X[200 : 200 + rows, :-1])
        assert "not correlated as" in warnings_of(model, X[200 : 200 + rows, 1:])


def warnings_of(model, X, **task):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(X, **task)
    return " ".join(str(one.message) for one in caught)


@pytest.mark.filterwarnings("ignore:no level of column")
@pytest.mark.parametrize("rows", [12, 30, 150, 1000])
@pytest.mark.parametrize("kind", ["heavy tails", "flags", "gaps", "sparse", "text"])
def test_fresh_rows_are_never_said_to_be_out_of_step(kind, rows):
    rng, X = np.random.default_rng(0), sensors(rows + 1200, 0)
    y = X.s0.to_numpy()
    X = {
        "heavy tails": lambda: np.exp(X).join(X.mul(rng.standard_t(2, len(X)), axis=0).add_suffix("t")),
        "flags": lambda: (X > 1.5).assign(level=X.s0.round().astype(str) + " bar"),
        "gaps": lambda: X.mask(rng.random(X.shape) < 0.003),
        "sparse": lambda: sparse.csr_matrix(X.where(X > 1, 0)),
        "text": lambda: X.assign(note=[" ".join(row.index[row > 0]) + " is high" for _, row in X.iterrows()]),
    }[kind]()
    model = ridge(X[:rows], y[:rows])
    for size in (1, 4, 100):
        batches = [X[rows + size * at : rows + size * (at + 1)] for at in range(12)]
        assert not any("not correlated as" in warnings_of(model, batch) for batch in batches)
    changes = [one["change"] for batch in batches for one in model.check(batch).columns.values()]
    assert "relations" not in changes


def test_new_tasks_may_differ_as_tasks_do_but_not_be_out_of_step():
    task = np.arange(3000) // 100
    X = sensors(3000, 0) + 0.2 * np.random.default_rng(1).normal(size=(30, 12))[task]
    model = sl.TaskRegressor("pooled", learner="ridge").fit(X[:1200], X.s0[:1200], task=task[:1200])
    for one in range(12, 30):
        assert "not correlated as" not in warnings_of(model, X[task == one], task=task[task == one])
        found = model.check(X[task == one], task=task[task == one])
        assert "relations" not in [own["change"] for own in found.columns.values()]
    assert list(model.check(shuffle(X, ["s0"])[1200:], task=task[1200:]).columns) == ["s0"]


def test_predict_does_not_warn_of_a_structure_that_partial_fit_has_learned_from():
    X, task = sensors(1000, 0), np.arange(1000) % 5
    model = sl.TaskRegressor("pooled", learner="ridge").fit(X, X.s0, task=task)
    other = sensors(200, 1).pipe(lambda new: new.assign(s1=-new.s1, s2=-new.s2))
    assert "not correlated as" in warnings_of(model, other, task=[9] * 200)
    model.partial_fit(other, other.s0, task=[9] * 200)
    assert not warnings_of(model, other, task=[9] * 200)
