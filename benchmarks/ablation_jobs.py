"""The jobs of `ablation.py`: every suite in the folder `peers`, each as a function from a seed to a loss.

The data sets of each suite are dealt in turn to two halves. Defaults are chosen on the first,
and reported on the second.
"""

import importlib
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import sidelight as sl
from million_tasks import World
from quality import SIDE, TASKS

SHARED = Path(__file__).parents[2] / "shared"
DATA = SHARED / "data"
HALVES = ("choose", "report")
# The talk's sets, with their columns and their numbers of labelled tasks.
TALK = {"one_against_others": (5, (12, 60)), "product_reviews": (25, (4, 10))}


class Job(NamedTuple):
    suite: str
    data: str
    setting: str
    # Less is better.
    loss: Callable[[int], float]


@cache
def peer(script: str) -> Any:
    sys.path.append(str(SHARED / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    return importlib.import_module(script)


@cache
def table(name: str) -> Any:
    return pd.read_csv(DATA / f"{name}.csv.gz")


def table_loss(name: str, job: str, labels: int, seed: int) -> float:
    draw = peer("table_quality").make_draw(table(name), job, labels, seed)
    return float(draw.loss(peer("table_quality").ours(draw, seed, 1)))


def numeric_side_loss(name: str, labels: int, regression: bool, with_side: bool, seed: int) -> float:
    """On the split of `side_quality.py`, which tests on later times or on other segments."""
    side, random = peer("side_quality"), np.random.default_rng(seed)
    rows = side.split(table(name), random).reset_index(drop=True)
    y = (rows[["label"]] if regression else pd.get_dummies(rows.label)).to_numpy(float)
    place, training = np.arange(len(rows)), len(rows) * 2 // 3
    known = np.isin(place, side.draw_labelled(rows.label.to_numpy()[:training], labels, regression, random))
    x, columns = rows.filter(regex="^x_"), rows.filter(regex="^c_")
    draw = peer("table_quality").Draw(x, y, known, place >= training)
    model = (sl.SideRegressor if regression else sl.SideClassifier)(random_state=seed, n_jobs=1)
    given = np.where(known, draw.labels, np.nan)
    model.fit(x[:training], given[:training], side=columns[:training] if with_side else None)
    return float(draw.loss(draw.answer(model, x[training:])))


def label_loss(name: str, kind: str, job: str, labels: int, seed: int) -> float:
    problem = peer("label_quality").make_problem(table(f"labels/{name}"), kind, job, labels, seed)
    return float(peer("label_quality").ours(problem, seed)["loss"])


def signal_loss(name: str, job: str, labels: int, seed: int) -> float:
    draw = peer("signal_quality").make_draw(DATA / "signals" / f"{name}.npz", job, labels, seed)
    return float(peer("signal_quality").our_marks(draw, seed)["loss"])


@cache
def texts_and_photos() -> Any:
    return peer("pretrained_quality").tables(DATA / "pretrained")


def pretrained_error(name: str, labels_per_class: int, seed: int) -> float:
    return 1 - float(peer("pretrained_quality").ours(texts_and_photos()[name], labels_per_class, seed))


def words_error(name: str, labels_per_class: int, seed: int) -> float:
    """The same texts without a pretrained encoder."""
    rows = texts_and_photos()[name]
    codes = pd.factorize(rows.label, sort=True)[0]
    train, known, test = peer("pretrained_quality").split(codes, labels_per_class, seed)
    model = sl.SideClassifier(random_state=seed, n_jobs=1)
    model.fit(rows[["x_text"]].iloc[train], rows.label.iloc[train].where(known))
    is_wrong = rows.label.iloc[test] != model.predict(rows[["x_text"]].iloc[test])
    return float(is_wrong.groupby(rows.label).mean().mean())


def review_loss(with_tasks: bool, seed: int) -> float:
    """One less the AUC, on the split of `text_quality.py`, with the stars as side data."""
    rows, random = table("clothing_reviews"), np.random.default_rng(seed)
    rows = rows[rows.groupby("task").task.transform("size") >= 100]
    rows = rows.sample(frac=1, random_state=random).groupby("task").head(100)
    is_first = rows.groupby("task").cumcount() < 70
    train, test = rows[is_first], rows[~is_first]
    y = train.label.where(train.task.isin(random.choice(train.task.unique(), 3, replace=False)))
    model = (sl.TaskClassifier if with_tasks else sl.SideClassifier)(random_state=seed, n_jobs=1)
    own, new = ({"task": part.task} if with_tasks else {} for part in (train, test))
    model.fit(train[["text"]], y, side=train[["c_rating"]], **own)
    return 1 - float(roc_auc_score(test.label, model.predict_proba(test[["text"]], **new)[:, 1]))


def talk_error(name: str, columns: int, labelled_tasks: int, seed: int) -> float:
    talk = peer("talk_experiments")
    rows = table(name)[["task", "label", *(f"x_{column}" for column in range(columns))]]
    train, test = talk.split(rows, np.random.default_rng(seed))
    tasks = np.unique(train.task)
    is_early = train.groupby("task").cumcount() < int(talk.LABELLED_SHARE * len(train) / len(tasks))
    known = train.task.isin(np.random.default_rng(seed).permutation(tasks)[:labelled_tasks]) & is_early
    model = sl.TaskClassifier(random_state=seed, n_jobs=1)
    model.fit(talk.inputs(train), train.label.where(known), task=train.task)
    is_wrong = test.label != model.predict(talk.inputs(test), task=test.task)
    return float(is_wrong.groupby([test.task, test.label]).mean().mean())


def circle_error(tasks: int, seed: int) -> float:
    """On the circle of `million_tasks.py`, whose columns of noise blur the discrepancies."""
    world = World(tasks, seed)
    return world.error(world.fit(world.select(n_jobs=1), n_jobs=1))


def listed(folder: str) -> Iterator[Any]:
    yield from pd.read_csv(DATA / folder / "jobs.csv").itertuples(index=False)


def all_jobs() -> Iterator[Job]:
    for name, given in SIDE:
        loss = partial(numeric_side_loss, name, given["labels"], given.get("regression", False))
        yield Job("numeric", name, "side", partial(loss, True))
        yield Job("numeric", name, "no side", partial(loss, False))
    for name, given in TASKS:
        if given["k"] > 2:
            yield Job("numeric", name, "tasks", partial(table_loss, name, "tasks", given["k"]))
    for name, job, labels in listed("tables"):
        yield Job("tables", name, f"{job} {labels}", partial(table_loss, f"tables/{name}", job, labels))
    for name, kind, job, labels in listed("labels"):
        yield Job("labels", name, job, partial(label_loss, name, kind, job, labels))
    for name, job, labels in listed("signals"):
        yield Job("signals", name, job, partial(signal_loss, name, job, labels))
    for name, rows in texts_and_photos().items():
        suite = "text" if "x_text" in rows else "photos"
        for labels in (2, 5):
            yield Job(suite, name, f"pretrained {labels}", partial(pretrained_error, name, labels))
        if suite == "text":
            yield Job(suite, name, "words 20", partial(words_error, name, 20))
    yield Job("text", "clothing_reviews", "side", partial(review_loss, False))
    yield Job("text", "clothing_reviews", "tasks", partial(review_loss, True))
    for name, (columns, counts) in TALK.items():
        for count in counts:
            yield Job("talk", name, f"tasks {count}", partial(talk_error, name, columns, count))
    yield Job("talk", "padded circle", "tasks 100", partial(circle_error, 3000))


def jobs_of(half: str) -> list[Job]:
    """No data set is in both halves."""
    jobs = list(all_jobs())
    names = {job.suite: [other.data for other in jobs if other.suite == job.suite] for job in jobs}
    turns = {suite: list(dict.fromkeys(own)) for suite, own in names.items()}
    return [job for job in jobs if HALVES[turns[job.suite].index(job.data) % 2] == half]
