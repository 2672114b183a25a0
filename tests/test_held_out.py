"""On inputs that say nothing of the label, every held-out score is chance, though side data gives it away."""

import numpy as np
import pytest

import sidelight as sl
from sidelight import patterns

ROWS, DRAWS = 480, 2
ROW = np.arange(ROWS)
TASK, UNIT = ROW // 24, ROW // 6
# Every layout scores at least 80 independent labels, over which chance AUC has a standard error of
# 1 / sqrt(3 · 80). The bound is 3.3 standard errors of the mean of the draws. A leak gives 0.8 to 1.
CHANCE = 0.5 + 3.3 / np.sqrt(3 * 80 * DRAWS)


def noise(seed, unit, labelled, side_on="all"):
    """Inputs, and labels that are unrelated to them and are also the side data. The rows of a unit have
    similar inputs and one label, so a neighbour's side data gives a row's label away too."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 40))[unit] + 0.3 * rng.normal(size=(ROWS, 40))
    truth = 1.0 * (rng.permutation(unit.max() + 1) % 2)[unit]
    return X, np.where(labelled, truth, np.nan), np.where(labelled | (side_on == "all"), truth, np.nan)


def assert_chance(draws):
    """Each draw gives the AUC of whatever it scored, by name."""
    names = set.intersection(*map(set, draws))
    assert names
    means = {name: np.mean([draw[name] for draw in draws]) for name in names}
    assert {name: mean for name, mean in means.items() if mean > CHANCE} == {}


def candidates(model):
    return {one["name"]: one["score"] for one in model.search_.candidates if one["score"] is not None}


def comparisons(found):
    return {one["name"]: one["familiar_score"] for one in found.comparisons}


# Each row's unit, the rows that have a label, and what tells fit of the units.
SPLITS = {
    "rows": (ROW, ROW % 5 == 0, {}),
    "all rows": (ROW, ROW >= 0, {}),
    "groups": (UNIT, ROW % 3 == 0, {"groups": UNIT}),
    "episodes": (UNIT, ROW % 3 == 0, {"sequence": UNIT}),
    "time": (UNIT, ROW % 7 < 3, {"time": UNIT}),
}
PATTERNS = [
    "auto",
    "direct",
    patterns.Direct(with_inputs=True),
    "multi-task",
    "multi-view",
    "distance",
    "slack",
    patterns.Similarity(source="neighbours"),
    patterns.Distillation(teacher="both"),
    patterns.Propagation(with_inputs=True),
]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("pattern", PATTERNS, ids=str)
def test_no_candidate_of_a_side_model_beats_chance(pattern, split):
    (unit, labelled, arguments), draws = SPLITS[split], []
    for seed, side_on in zip(range(DRAWS), ("all", "labelled"), strict=True):
        X, y, side = noise(seed, unit, labelled, side_on)
        model = sl.SideClassifier(pattern, scoring="roc_auc", effort=0.5, random_state=seed)
        draws.append(candidates(model.fit(X, y, side=side, **arguments)))
    assert_chance(draws)


@pytest.mark.parametrize("split", SPLITS)
def test_nor_does_its_assessment(split):
    (unit, labelled, arguments), draws = SPLITS[split], []
    for seed in range(DRAWS):
        X, y, side = noise(seed, unit, labelled)
        model = sl.SideClassifier(effort=0.3, random_state=seed)
        draws.append(comparisons(sl.assess(model, X, y, side=side, details=False, **arguments)))
    assert_chance(draws)


# Each row's unit, the rows that have a label, and each row's task.
LAYOUTS = {
    "a few tasks": (ROW, TASK < 4, TASK),
    "most tasks": (ROW, TASK < 15, TASK),
    "every row": (ROW, ROW >= 0, TASK),
    "one task": (ROW, TASK < 4, np.maximum(TASK, 3)),
    "the only task": (ROW, ROW >= 0, 0 * TASK),
    "a few rows of each task": (ROW, ROW % 3 == 0, UNIT),
    "a few rows of most tasks": (UNIT, (ROW % 6 < 5) & (UNIT < 64), UNIT),
    "tasks of one class": (UNIT, ROW >= 0, UNIT),
}


@pytest.mark.parametrize("transfer", ["auto", "nearest", "central"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_candidate_of_a_task_model_beats_chance(layout, transfer):
    (unit, labelled, task), draws = LAYOUTS[layout], []
    for seed in range(DRAWS):
        X, y, side = noise(seed, unit, labelled)
        # Kernels for 80 labelled tasks would take a minute.
        encoder = "linear" if task is UNIT else "auto"
        model = sl.TaskClassifier(transfer, encoder=encoder, scoring="roc_auc", random_state=seed)
        draws.append(candidates(model.fit(X, y, task=task, side=side)))
    assert_chance(draws)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name not in ("one task", "the only task")])
def test_nor_does_the_assessment_of_transfer(layout):
    (unit, labelled, task), draws = LAYOUTS[layout], []
    for seed in range(DRAWS):
        X, y, side = noise(seed, unit, labelled)
        model = sl.TaskClassifier(encoder="linear", random_state=seed)
        draws.append(comparisons(sl.assess(model, X, y, task=task, side=side, folds=3, details=False)))
    assert_chance(draws)


def test_nor_does_a_search_after_labels_came_for_tasks_whose_side_data_was_learned():
    draws = []
    for seed in range(DRAWS):
        X, truth, side = noise(seed, ROW, ROW >= 0)
        model = sl.TaskClassifier(scoring="roc_auc", random_state=seed)
        model.fit(X, np.where(TASK < 4, truth, np.nan), task=TASK, side=side)
        draws.append(candidates(model.partial_fit(X[TASK >= 4], truth[TASK >= 4], task=TASK[TASK >= 4])))
    assert_chance(draws)


def test_an_encoder_that_was_fitted_on_the_same_rows_gives_no_score():
    X, y, side = noise(0, ROW, TASK < 4)
    model = sl.TaskClassifier(encoder=sl.SideEncoder().fit(X, side=side).encoder_)
    with pytest.raises(ValueError, match="encoder"):
        sl.assess(model, X, y, task=TASK)
    assert candidates(model.fit(X, y, task=TASK)) == {}
