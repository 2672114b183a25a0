"""Copies and the neighbours in a log must not flatter a model. Independent rows are neither."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neighbors import KNeighborsRegressor

import sidelight as sl

ONE = {"n_jobs": 1, "random_state": 0}
# Each can learn a row by heart, from few rows and many columns.
LEARNERS = ["auto", "linear", "kernel", "trees"]


def estimator(family, classes, **options):
    return getattr(sl, family + ("Classifier" if classes else "Regressor"))(**ONE, **options)


def labels_of(signal, classes):
    return np.digitize(signal, [[0], [-0.6, 0.6]][classes - 2]) if classes else signal


def independent(rng, rows, classes=0, columns=8):
    X = rng.normal(size=(rows, columns))
    return X, labels_of(X[:, 0] + rng.normal(size=rows), classes)


def drifting(rng, rows, columns):
    """Columns with variance 1, in which each row keeps 0.97 of the one before."""
    values = lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], rng.normal(size=(rows + 200, columns)), axis=0)
    return values[200:]


def log(rng, rows, classes=0):
    """Drifting sensors, of which the first tells of the label, and a drifting error."""
    values = drifting(rng, rows, 9)
    return values[:, :8], labels_of(values[:, 0] + values[:, 8], classes)


def score(model, kind=0):
    measures = model.held_out_scores_[kind].measures
    return measures["r2"] if "r2" in measures else measures["accuracy"]


def width(model, X, **given):
    return np.diff(model.predict_interval(X, **given)).mean()


def coverage(model, X, y, **given):
    low, high = model.predict_interval(X, **given).T
    return np.mean((low <= y) & (y <= high))


def copied(rng, rows, how):
    """The positions of the rows of a table with copies. It has each row at least once."""
    each = np.arange(rows)
    if how == "adjacent":
        return np.repeat(each, 3)
    if how == "appended":
        return np.r_[each, rng.choice(rows // 2, 2 * rows)]
    return rng.permutation(np.repeat(each, rng.integers(1, 6, rows)))


# Copies


@pytest.mark.parametrize("family", ["Side", "Task"])
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("learner", LEARNERS)
def test_copying_rows_does_not_raise_a_held_out_score(family, classes, learner):
    rises = []
    for seed, how in enumerate(["adjacent", "appended", "shuffled"]):
        rng = np.random.default_rng(seed)
        X, y = independent(rng, 80, classes, columns=20)
        rows = copied(rng, 80, how)
        once = estimator(family, classes, learner=learner).fit(X, y)
        again = estimator(family, classes, learner=learner).fit(X[rows], y[rows])
        assert again.held_out_scores_[0].rows == 80
        rises.append(score(again) - score(once))
    assert np.mean(rises) < 0.07


@pytest.mark.parametrize("options", [{}, {"pattern": "direct"}, {"pattern": "distillation"}])
def test_a_table_that_came_three_times_gives_the_model_of_the_table_itself(options):
    """Its penalties are tuned by leaving rows out, which copies would fool too."""
    ratios, losses = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = independent(rng, 1060, columns=40)
        side, rows = X[:, :2] + rng.normal(size=(1060, 2)), np.tile(np.arange(60), 3)
        once = sl.SideRegressor(**ONE, **options).fit(X[:60], y[:60], side=side[:60])
        thrice = sl.SideRegressor(**ONE, **options).fit(X[rows], y[rows], side=side[rows])
        ratios.append(width(thrice, X[60:]) / width(once, X[60:]))
        losses.append(once.score(X[60:], y[60:]) - thrice.score(X[60:], y[60:]))
    assert np.mean(losses) < 0.04
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)


def test_a_task_model_s_kernel_learner_is_not_tuned_on_copies():
    X, y = independent(np.random.default_rng(0), 1080, columns=10)
    rows = np.tile(np.arange(80), 3)
    once = sl.TaskRegressor(learner="kernel", **ONE).fit(X[:80], y[:80])
    thrice = sl.TaskRegressor(learner="kernel", **ONE).fit(X[rows], y[rows])
    assert thrice.score(X[80:], y[80:]) > once.score(X[80:], y[80:]) - 0.02


def test_tasks_that_share_rows_do_not_learn_their_labels_from_each_other_s_side_data():
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(90, 60)), rng.normal(size=90), np.repeat(np.arange(90), 4)
    side = y[rows] + 0.1 * rng.normal(size=360)
    model = sl.TaskRegressor(**ONE).fit(X[rows], y[rows], side=side, task=rng.integers(6, size=360))
    assert score(model) < 0.15


def test_the_final_fit_uses_every_copy():
    rng = np.random.default_rng(0)
    X, y = independent(rng, 60)
    rows = copied(rng, 60, "appended")
    model = sl.SideRegressor("none", encoder="linear", penalty=1e-6, **ONE).fit(X[rows], y[rows])
    design = np.c_[X, np.ones(60)]
    np.testing.assert_allclose(
        model.predict(X), design @ np.linalg.lstsq(design[rows], y[rows])[0], atol=0.02
    )


def test_copies_do_not_count_towards_a_coverage():
    X, y = independent(np.random.default_rng(0), 12)
    model = sl.SideRegressor(**ONE).fit(np.tile(X, (5, 1)), np.tile(y, 5))
    with pytest.raises(ValueError, match="has 12"):
        model.predict_interval(X, coverage=0.95)


@pytest.mark.parametrize("given", ["groups", "time", "sequence", "id", "no weights"])
def test_copies_are_found_whatever_else_tells_them_apart(given):
    rng = np.random.default_rng(0)
    rows = copied(rng, 100, "shuffled")
    X, y, count = (
        pd.DataFrame(rng.normal(size=(100, 10))[rows]).add_prefix("x"),
        rng.normal(size=100)[rows],
        len(rows),
    )
    arguments = {
        "groups": {"groups": np.arange(count) % 10},
        "time": {"time": np.arange(count)},
        "sequence": {"sequence": np.arange(count) // 30},
    }
    learner = KNeighborsRegressor(1) if given == "no weights" else "kernel"
    X = X.assign(row_id=np.arange(count)) if given == "id" else X
    model = sl.SideRegressor(learner=learner, **ONE).fit(X, y, **arguments.get(given, {}))
    assert score(model) < 0.1


def test_the_side_data_of_an_unlabelled_copy_is_withheld():
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(60, 100)), rng.normal(size=60), np.tile(np.arange(60), 5)
    side = y[rows] + 0.1 * rng.normal(size=300)
    model = sl.SideRegressor(**ONE).fit(X[rows], np.r_[y, np.full(240, np.nan)], side=side)
    assert score(model) < 0.15


@pytest.mark.parametrize("transfer", ["auto", "pooled", "weighted", "central"])
@pytest.mark.parametrize("tasks_of_a_row", [2, 6])
def test_tasks_that_share_rows_do_not_teach_each_other_their_noise(transfer, tasks_of_a_row):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(90), tasks_of_a_row)
    task = np.concatenate([rng.permutation(6)[:tasks_of_a_row] for _ in range(90)])
    X, y = rng.normal(size=(90, 60)), rng.normal(size=90)
    model = sl.TaskRegressor(transfer=transfer, **ONE).fit(X[rows], y[rows], task=task)
    assert all(scores.measures["r2"] < 0.1 and scores.rows == 90 for scores in model.held_out_scores_)


def test_a_task_does_not_learn_its_effect_from_copies_of_the_rows_that_are_scored():
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(120, 30)), rng.normal(size=120), copied(rng, 120, "shuffled")
    model = sl.TaskRegressor(**ONE).fit(X[rows], y[rows], task=rows % 10)
    assert score(model, 1) < 0.1


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("same_side", [True, False])
def test_noise_does_not_help_a_table_with_copies(classes, same_side):
    verdicts = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = independent(rng, 60, classes)
        rows = copied(rng, 60, "shuffled")
        side = rng.normal(size=(60, 3))[rows] if same_side else rng.normal(size=(len(rows), 3))
        verdicts.append(
            sl.assess(estimator("Side", classes), X[rows], y[rows], side=side, details=False).verdict
        )
    assert verdicts.count("helps") == 0


@pytest.mark.parametrize("holdout", ["tasks", "rows"])
def test_an_assessment_of_tasks_finds_no_skill_in_copied_noise(holdout):
    rng = np.random.default_rng(0)
    X, y, rows = rng.normal(size=(80, 40)), rng.normal(size=80), np.repeat(np.arange(80), 4)
    task = rng.integers(6, size=320)
    model = sl.TaskRegressor(learner="linear", **ONE)
    found = sl.assess(model, X[rows], y[rows], task=task, holdout=holdout, details=False)
    assert max(comparison["familiar_score"] for comparison in found.comparisons) < 0.1


# Equal rows that are no copies


def few_categories(rng, rows):
    codes = rng.integers(4, size=(rows, 3))
    X = pd.DataFrame(np.array(list("abcd"))[codes]).add_prefix("x")
    return X, rng.normal(size=(4, 4))[codes[:, 0], codes[:, 1]]


@pytest.mark.parametrize("family", ["Side", "Task"])
@pytest.mark.parametrize("dummies", [False, True])
@pytest.mark.parametrize("label", ["noisy class", "exact class", "count", "exact number"])
def test_rows_that_are_equal_by_chance_are_all_scored(family, dummies, label):
    rng = np.random.default_rng(0)
    X, signal = few_categories(rng, 300)
    y = {
        "noisy class": signal + rng.normal(size=300) > 0,
        "exact class": signal > 0,
        "count": rng.poisson(np.exp(signal)).astype(float),
        "exact number": signal,
    }[label]
    model = estimator(family, "class" in label, learner="linear").fit(pd.get_dummies(X) if dummies else X, y)
    assert model.held_out_scores_[0].rows == 300


@pytest.mark.parametrize("classes", [0, 2])
def test_settings_that_were_measured_again_are_all_scored(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 5))[rng.permutation(200) % 50]
    y = labels_of(np.round(X[:, 0] + rng.normal(0, 0.5, 200), 1), classes)
    assert estimator("Side", classes, learner="linear").fit(X, y).held_out_scores_[0].rows == 200


@pytest.mark.parametrize(("classes", "how"), [(0, "shuffled"), (0, "appended"), (2, "adjacent")])
def test_copies_are_found_in_a_table_of_a_few_categories(classes, how):
    rng = np.random.default_rng(0)
    X, signal = few_categories(rng, 100)
    y, rows = labels_of(signal + rng.normal(size=100), classes), copied(rng, 100, how)
    model = estimator("Side", classes, learner="linear").fit(X.iloc[rows], y[rows])
    assert model.held_out_scores_[0].rows == 100


def test_a_rare_level_does_not_make_equal_rows_copies():
    level = np.random.default_rng(0).permutation(np.r_[np.repeat(np.arange(8), np.arange(6, 14)), 8])
    model = estimator("Side", 0, learner="linear").fit(
        pd.DataFrame({"a": pd.Categorical(level)}), level % 2.0
    )
    assert model.held_out_scores_[0].rows == len(level)


def test_oversampling_is_found_among_whole_numbers():
    gains = []
    for rng in map(np.random.default_rng, range(4)):
        X = rng.integers([50, 4, 3, 4], size=(200, 4)).astype(float)
        y = rng.random(200) < np.where(X[:, 0] > 35, 0.3, 0.1)
        rows = np.r_[np.arange(200), rng.choice(np.flatnonzero(y), 140)]
        plain, copied = (sl.SideClassifier(**ONE).fit(X[own], y[own]) for own in (np.arange(200), rows))
        gains.append(np.diff([one.held_out_scores_[0].measures["roc_auc"] for one in (plain, copied)]))
    assert np.mean(gains) < 0.08


# Sorted rows


def sortable(rng, rows):
    """Independent rows, whose columns go together in straight and in curved ways."""
    cause, shop = rng.normal(size=rows), rng.integers(6, size=rows)
    X = pd.DataFrame(
        {
            "near": cause + 0.3 * rng.normal(size=rows),
            "curved": cause**2 + 0.5 * rng.normal(size=rows),
            "amount": np.exp(1.5 * cause + 0.5 * rng.normal(size=rows)),
            "age": np.round(40 + 8 * cause + 4 * rng.normal(size=rows)),
            "shop": np.array(list("fcadeb"))[shop],
            "price": shop + 0.5 * rng.normal(size=rows),
        }
    )
    return X, cause + 0.3 * (shop - 2.5) + 0.4 * rng.normal(size=rows)


@pytest.mark.parametrize("family", ["Side", "Task"])
@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("learner", ["auto", "trees"])
def test_sorting_independent_rows_changes_scores_and_widths_by_no_more_than_noise(family, classes, learner):
    X, signal = sortable(np.random.default_rng(0), 200)
    table = X.assign(label=labels_of(signal, classes))
    orders = [table.sample(frac=1, random_state=seed) for seed in range(3)]
    shuffled = [estimator(family, classes, learner=learner).fit(own[X.columns], own.label) for own in orders]
    usual_score = np.mean([score(own) for own in shuffled])
    usual_width = classes or np.mean([width(own, X) for own in shuffled])
    for key in ["label", "near", "amount", "age", "shop", ["shop", "near"], ["label", "price"]]:
        ordered = table.sort_values(key, ascending=key != "age")
        model = estimator(family, classes, learner=learner).fit(ordered[X.columns], ordered.label)
        assert model.held_out_scores_[0].holdout == "rows", key
        assert score(model) == pytest.approx(usual_score, abs=0.06), key
        assert classes or width(model, X) == pytest.approx(usual_width, rel=0.15), key


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("key", ["label", "near", "shop", "side"])
def test_a_sorted_table_with_few_labels_is_no_log(classes, key):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, signal = sortable(rng, 1000)
        table = X.assign(label=labels_of(signal, classes), side=signal + rng.normal(size=1000)).sort_values(
            key
        )
        y = table.label.where(rng.random(1000) < 0.06)
        model = estimator("Side", classes, pattern="none", learner="ridge").fit(
            table[X.columns], y, side=table.side
        )
        assert model.held_out_scores_[0].holdout == "rows"


def test_tasks_that_are_sorted_within_are_no_logs():
    X, y = sortable(np.random.default_rng(0), 600)
    for key in ["label", "near", ["shop", "label"], ["shop", "age"]]:
        table = X.assign(label=y).sort_values(key)
        model = sl.TaskRegressor(learner="linear", **ONE)
        model.fit(table[X.columns].drop(columns="shop"), table.label, task=table.shop)
        assert [scores.holdout for scores in model.held_out_scores_] == ["tasks", "rows"]


# Logs


@pytest.mark.parametrize("family", ["Side", "Task"])
@pytest.mark.parametrize(
    ("learner", "classes"), [("auto", 0), ("linear", 0), ("trees", 0), ("auto", 2), ("kernel", 3)]
)
def test_a_log_gets_a_score_and_a_coverage_that_its_future_reaches(family, learner, classes):
    flattery, covered = [], []
    for seed in range(6):
        X, y = log(np.random.default_rng(seed), 3400, classes)
        model = estimator(family, classes, learner=learner).fit(X[:400], y[:400])
        assert model.held_out_scores_[0].holdout == "stretches"
        # Some logs begin with easy rows, on which the true rule does better too.
        rule, metric = labels_of(X[:, 0], classes), accuracy_score if classes else r2_score
        luck = metric(y[:400], rule[:400]) - metric(y[400:], rule[400:])
        flattery.append(score(model) - model.score(X[400:], y[400:]) - luck)
        if not classes:
            covered.append(coverage(model, X[400:], y[400:]))
    assert np.mean(flattery) < (0.1 if classes else 0.15)
    assert classes or np.mean(covered) > 0.82


@pytest.mark.parametrize("extra", ["nothing", "seconds", "calendar", "copies", "noise"])
def test_a_log_is_seen_whatever_else_the_table_has(extra):
    rng = np.random.default_rng(0)
    X, y = log(rng, 480)
    hours = np.arange(480)
    columns = {
        "seconds": np.cumsum(rng.exponential(60, 480)),
        "calendar": np.c_[hours // 24, hours % 24],
        "noise": rng.normal(size=(480, 40)),
    }
    X, rows = np.c_[X, columns.get(extra, np.empty((480, 0)))], np.tile(hours, 2 if extra == "copies" else 1)
    model = sl.SideRegressor(learner="linear", **ONE).fit(X[rows], y[rows])
    assert model.held_out_scores_[0].holdout == "stretches"


@pytest.mark.parametrize("machines", [3, 6, 12])
def test_a_log_that_machines_write_in_turn_is_seen(machines):
    rng = np.random.default_rng(0)
    X, y = (np.stack(parts, 1) for parts in zip(*(log(rng, 60) for _ in range(machines)), strict=True))
    X, y = np.c_[np.concatenate(X), np.tile(np.eye(machines), (60, 1))], np.concatenate(y)
    assert sl.SideRegressor(learner="linear", **ONE).fit(X, y).held_out_scores_[0].holdout == "stretches"


def test_independent_rows_of_machines_that_come_in_turn_are_no_log():
    X = np.c_[np.random.default_rng(0).normal(size=(360, 4)), np.tile(np.eye(6), (60, 1))]
    model = sl.SideRegressor(learner="linear", **ONE).fit(X, X[:, 0] + X[:, 1] ** 2 + X[:, 4])
    assert model.held_out_scores_[0].holdout == "rows"


def test_scattered_labels_of_a_log_are_not_scored_on_their_neighbours_side_data():
    flattery = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = log(rng, 3600)
        side, known = y[:600] + 0.1 * rng.normal(size=600), np.where(rng.random(600) < 0.1, y[:600], np.nan)
        model = sl.SideRegressor(**ONE).fit(X[:600], known, side=side)
        flattery.append(score(model) - model.score(X[600:], y[600:]))
    assert np.mean(flattery) < 0.1


@pytest.mark.parametrize("family", ["Side", "Task"])
def test_no_fold_of_a_log_lacks_a_class_that_was_recorded_in_one_go(family):
    rng = np.random.default_rng(0)
    y = np.repeat([2, 0, 3, 1], [100, 100, 12, 100])
    model = estimator(family, 4).fit(drifting(rng, 312, 4) + 12 * np.eye(4)[y], y)
    assert model.held_out_scores_[0].holdout == "stretches"
    assert score(model) > 0.97


def test_logs_within_tasks_get_a_score_that_their_future_reaches():
    rng = np.random.default_rng(0)
    values = np.stack([drifting(rng, 1000, 7) for _ in range(12)], axis=1).reshape(-1, 7)
    task = np.arange(12_000) % 12
    X, y, past = values[:, :6], values[:, 0] + values[:, 6] + rng.normal(size=12)[task], slice(3000)
    model = sl.TaskRegressor(**ONE).fit(X[past], y[past], task=task[past])
    assert model.held_out_scores_[1].holdout == "stretches"
    assert score(model, 1) < model.score(X[3000:], y[3000:], task=task[3000:]) + 0.12
    assert coverage(model, X[3000:], y[3000:], task=task[3000:]) > 0.8

    some = np.where(rng.random(3000) < 0.2, y[past], np.nan)
    found = sl.assess(
        sl.TaskRegressor(learner="linear", **ONE), X[past], some, task=task[past], details=False
    )
    assert found.holdout == "stretches"


def test_a_named_pattern_solves_the_paper_s_walk():
    accuracies = []
    for seed in range(100, 108):
        rng = np.random.default_rng(seed)
        walks = rng.normal(size=(30, 200, 50)).cumsum(axis=1)
        first = np.argmax(np.abs(np.mean(walks[:20, :, 0] > 0, axis=1) - 0.5) <= 0.4)
        states = np.concatenate([walks[first], *walks[20:]])
        X, y = states @ np.linalg.qr(rng.normal(size=(50, 50)))[0], states[:, 0] > 0
        side = states[:200, 0] + 0.05 * rng.normal(size=200)
        model = sl.SideClassifier("direct", **ONE).fit(X[:200], y[:200], side=side)
        accuracies.append(model.score(X[200:], y[200:]))
    print(f"accuracy: {np.mean(accuracies):.3f}")
    assert np.mean(accuracies) > 0.95


def test_drifting_noise_does_not_help_a_log():
    verdicts = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = log(rng, 200)
        found = sl.assess(sl.SideRegressor(**ONE), X, y, side=drifting(rng, 200, 3), details=False)
        assert found.holdout == "stretches"
        verdicts.append(found.verdict)
    assert "helps" not in verdicts


@pytest.mark.parametrize(("make", "holdout"), [(log, "rows"), (independent, "stretches")])
def test_an_assessment_holds_out_what_it_is_asked_to(make, holdout):
    X, y = make(np.random.default_rng(0), 100)
    model = sl.SideRegressor("direct", learner="linear", **ONE)
    assert sl.assess(model, X, y, side=X[:, 0], holdout=holdout, details=False).holdout == holdout
