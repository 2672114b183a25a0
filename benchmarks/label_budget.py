"""What chosen rows are worth, beside random ones, k-means and scikit-activeml.

    python benchmarks/label_budget.py jobs | curves | bias | verdicts | noise | speed [--draws 5]

The draws and the peers' choosers are those of `peers/label_budget.py`, and Sidelight's defaults learn from
every choice. A loss is the Brier score or the squared error, as a share of a constant guess's. `curves` needs
`pip install scikit-activeml`.
"""

import importlib.util
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl
from measure import best_in_turns, peak_megabytes, report, run_part, seconds

SHARED = Path(__file__).parents[2] / "shared"
JOBS = {
    "pendigits_writers": 20,
    "har_subjects": 20,
    "air_quality": 20,
    "tables/ames_price": 40,
    "tables/star_math": 40,
    "tables/vote_2016": 40,
}
CURVES, BUDGETS = ("pendigits_writers", "tables/ames_price"), (10, 20, 40, 80)
BIASED = {"tables/mortgage_denial": 80, "landmine": 80, "har_subjects": 40, "tables/ames_price": 40}


@cache
def peers() -> Any:
    sys.path.append(str(SHARED / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    spec: Any = importlib.util.spec_from_file_location("peers", SHARED / "peers" / "label_budget.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@cache
def table(name: str) -> Any:
    return pd.read_csv(SHARED / "data" / f"{name}.csv.gz")


def typical_rows(draw: Any, count: int, seed: int) -> Any:
    """TypiClust, which scikit-activeml has for small budgets, on the inputs and the side data."""
    from skactiveml.pool import TypiClust

    space = np.c_[peers().coded(draw, "x"), peers().coded(draw, "side")]
    strategy = TypiClust(random_state=seed, cluster_algo_dict={"random_state": seed, "n_init": 1})
    return strategy.query(space, np.full(len(space), np.nan), batch_size=count)


def chosen_with(side: Callable[[Any], Any], draw: Any, count: int, seed: int) -> Any:
    return sl.select_rows(draw.x[draw.seen], count, side=side(draw.seen.sum()), random_state=seed).rows


def loss(case: tuple[str, int, str, int]) -> float:
    name, count, chooser, seed = case
    choosers = peers().choosers() | {
        "typiclust": typical_rows,
        "no side data": partial(chosen_with, lambda rows: None),
        "noise": partial(chosen_with, lambda rows: np.random.default_rng(seed).normal(size=(rows, 10))),
    }
    draw = peers().make_draw(table(name), "side", count, seed)
    known = np.isin(np.arange(len(draw.x)), choosers[chooser](draw, count, seed))
    return float(draw.loss(peers().ours(replace(draw, known=known), seed, 1)))


def losses(jobs: Sequence[tuple[str, int]], choosers: Sequence[str], seeds: range) -> Any:
    cases = [(*job, chooser, seed) for job in jobs for chooser in choosers for seed in seeds]
    with ProcessPoolExecutor() as pool:
        found = np.reshape(list(pool.map(loss, cases)), (len(jobs), len(choosers), -1)).mean(axis=2)
    frame = pd.DataFrame(found, pd.MultiIndex.from_tuples(jobs), choosers)
    print(frame.round(3).to_string())
    return frame


def jobs(seeds: range) -> None:
    choosers = ["random", "random-x2", "k-means-with-side", "sidelight", "sidelight-in-rounds"]
    found = losses(list(JOBS.items()), choosers, seeds)
    for over, under, target in [
        ("sidelight", "random-x2", "<= 0.95"),
        ("sidelight", "k-means-with-side", "<= 0.97"),
        ("sidelight-in-rounds", "sidelight", "<= 1"),
    ]:
        report(f"{over} over {under}", np.exp(np.log(found[over] / found[under]).mean()), target)
    report("the worst job over random", (found.sidelight / found.random).max(), "<= 1.02")


def curves(seeds: range) -> None:
    cases = [(name, count) for name in CURVES for count in BUDGETS]
    losses(cases, ["random", "k-means-with-side", "typiclust", "sidelight"], seeds)


def noise(seeds: range) -> None:
    losses(list(JOBS.items()), ["no side data", "noise"], seeds)


def honesty(case: tuple[str, str, int]) -> dict[str, Any]:
    """What a model says of itself, and what is true, after its labels were chosen in this way."""
    (name, how, seed), count = case, BIASED[case[0]]
    draw = peers().make_draw(table(name), "side", count, seed)
    x, side = draw.x[draw.seen], draw.side[draw.seen] if draw.side.shape[1] else None
    kind = sl.SideRegressor if draw.regression else sl.SideClassifier
    estimator = kind(random_state=seed, n_jobs=1, scoring="r2" if draw.regression else "neg_log_loss")
    y, promised = (
        np.where((np.arange(len(x)) < count) & (how == "random"), draw.labels[draw.seen], np.nan),
        None,
    )
    for size in {"random": [], "at once": [count], "in rounds": [count // 2] * 2}[how]:
        plan = sl.select_rows(x, size, y=y, side=side, estimator=estimator, random_state=seed, n_jobs=1)
        y[plan.rows], promised = draw.labels[plan.rows], plan.curve[-1]["expected_loss"]
    answer, truth = draw.answer(estimator.fit(x, y, side=side), draw.x[draw.tested]), draw.y[draw.tested]
    held_out = sum(one["weight"] * one["score"] for one in estimator.search_.candidates if one["weight"])
    found = {"data": name, "rows": how, "loss": draw.loss(answer), "promised": promised, "held out": held_out}
    if draw.regression:
        return found | {"fresh": 1 - draw.loss(answer)}
    rarest = truth.mean(axis=0).argmin()
    return found | {
        "fresh": np.log((answer * truth).sum(axis=1).clip(1e-9)).mean(),
        "rarest class": truth[:, rarest].mean(),
        "in labels": np.mean(y[~np.isnan(y)] == rarest),
        "predicted": answer[:, rarest].mean(),
    }


def bias(seeds: range) -> None:
    cases = [
        (name, how, seed) for name in BIASED for how in ("random", "at once", "in rounds") for seed in seeds
    ]
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(pool.map(honesty, cases)).astype({"promised": float})
    print(found.groupby(["data", "rows"], sort=False).mean().round(3).to_string())


def verdict(case: tuple[bool, str, int]) -> dict[str, Any]:
    """What `assess` says of side data that is the label's cause, or another projection of the inputs."""
    (is_useful, how, seed), random = case, np.random.default_rng(case[2])
    X = random.normal(size=(500, 20))
    cause, other = (X @ random.normal(size=(20, 2))).T
    truth, side = cause + random.normal(0, 2, 500), (cause if is_useful else other) + random.normal(size=500)
    rows = np.arange(40) if how == "random" else sl.select_rows(X, 40, side=side, random_state=seed).rows
    y, model = np.where(np.isin(np.arange(500), rows), truth, np.nan), sl.SideRegressor(n_jobs=1)
    found = sl.assess(model, X, y, side=side, details=False)
    return {"useful": is_useful, "rows": how, "says helps": found.verdict == "helps"}


def verdicts(seeds: range) -> None:
    cases = [
        (useful, how, seed) for useful in (False, True) for how in ("random", "chosen") for seed in seeds
    ]
    with ProcessPoolExecutor() as pool:
        print(pd.DataFrame(pool.map(verdict, cases)).groupby(["useful", "rows"]).mean().to_string())


def speed(_: range) -> None:
    for name in JOBS:
        draw = peers().make_draw(table(name), "side", 100, 0)
        draw = replace(draw, x=draw.x[:5000], side=draw.side[:5000], hidden=False)
        works = [
            partial(sl.select_rows, draw.x, 100, side=draw.side, n_jobs=1),
            partial(peers().choosers()["k-means-with-side"], draw, 100, 0),
        ]
        ours, peer = best_in_turns([partial(seconds, work) for work in works], 3)
        report(f"{name}: time over k-means'", ours / peer, "<= 1", f"{ours:.2f} s, {len(draw.x)} rows")
    X = np.random.default_rng(0).standard_normal((1_000_000, 24), np.float32)
    before = peak_megabytes()
    taken = seconds(lambda: sl.select_rows(X[:, :20], 1000, side=X[:, :4] + X[:, 20:], n_jobs=2))
    grown = int(peak_megabytes() - before)
    report("seconds for 1,000 of a million rows", taken, "<= 60", f"peak memory grew by {grown} MB")


if __name__ == "__main__":
    run_part([jobs, curves, bias, verdicts, noise, speed], __doc__)
