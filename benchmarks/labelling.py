"""What the labelling page is worth, how soon it answers, and how well wrong labels are found.

    python benchmarks/labelling.py loop | suspects | latency [--draws 5]

`loop` answers `sidelight label` from the truth, on the draws of `label_budget.py`. `latency` needs Chromium.
"""

import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

import label_budget
import sidelight as sl
from label_budget import peers, table
from measure import report, run_part

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sittings import Sitting

BUDGET = 40
NOISY = ("pendigits_writers", "har_subjects", "gas_drift", "mnist_writers", "tables/bird_strike")
LABELS, WRONG = 200, 20
MANY_ROWS = 100_000


def start(folder: str, rows: Any, flags: str) -> Any:
    rows.to_parquet(Path(folder, "rows.parquet"), index=False)
    return Sitting(
        shutil.which("sidelight"), folder, f"rows.parquet --labels labels.csv --no-browser {flags}"
    )


def loop_loss(case: tuple[str, int]) -> float:
    name, seed = case
    draw = peers().make_draw(table(name), "side", BUDGET, seed)
    rows = pd.concat([draw.x, draw.side], axis=1)[draw.seen]
    flags = f"--side c_* --random-state {seed} --n-jobs 1"
    flags += " --regression" if draw.regression else " --classification"
    chosen = []
    with tempfile.TemporaryDirectory() as folder, start(folder, rows, flags) as sitting:
        for _ in range(BUDGET):
            # A person takes longer over a row than the model does.
            sitting.settle()
            chosen += sitting.answer_from(draw.labels, 1)
    known = np.isin(np.arange(len(draw.x)), chosen)
    return float(draw.loss(peers().ours(replace(draw, known=known), seed, 1)))


def loop(seeds: range) -> None:
    jobs = [(name, BUDGET) for name in label_budget.JOBS]
    found = label_budget.losses(jobs, ["random", "sidelight-in-rounds"], seeds)
    with ProcessPoolExecutor() as pool:
        losses = list(pool.map(loop_loss, [(name, seed) for name, _ in jobs for seed in seeds]))
    found["page"] = np.reshape(losses, (len(jobs), -1)).mean(axis=1)
    print(found.round(3).to_string())
    report(
        "the page over four rounds", np.exp(np.log(found.page / found["sidelight-in-rounds"]).mean()), "<= 1"
    )


def wrong_found(case: tuple[str, int]) -> dict[str, Any]:
    """How many wrong labels each method has among as many as it suspects most."""
    name, seed = case
    draw = peers().make_draw(table(name), "side", LABELS, seed)
    random = np.random.default_rng(seed)
    rows = np.flatnonzero(draw.known)
    classes, labels = np.unique(draw.labels[rows], return_inverse=True)
    wrong = random.choice(LABELS, WRONG, replace=False)
    labels[wrong] = (labels[wrong] + random.integers(1, len(classes), WRONG)) % len(classes)
    y = np.full(draw.seen.sum(), np.nan)
    y[rows] = labels
    suspects = sl.SideClassifier(random_state=seed, n_jobs=1).fit(draw.x[draw.seen], y).suspect_labels()
    found = {"data": name, "sidelight": np.isin(suspects.rows[:WRONG], rows[wrong]).sum()}

    coded = peers().numbers(peers().for_peers(draw).x, draw.seen)[rows]
    folds = KFold(5, shuffle=True, random_state=seed)
    for strength in (0.01, 0.1, 1):
        model = LogisticRegression(C=strength, max_iter=2000)
        probabilities = cross_val_predict(model, coded, labels, cv=folds, method="predict_proba")
        own = probabilities[np.arange(LABELS), labels]
        rival = np.where(np.eye(len(classes), dtype=bool)[labels], 0, probabilities).max(axis=1)
        for ranking, trust in {"probability": own, "margin": own - rival}.items():
            found[f"C={strength}, {ranking}"] = np.isin(np.argsort(trust)[:WRONG], wrong).sum()
    return found


def suspects(seeds: range) -> None:
    with ProcessPoolExecutor() as pool:
        runs = pd.DataFrame(pool.map(wrong_found, [(name, seed) for name in NOISY for seed in seeds]))
    found = runs.groupby("data", sort=False).mean()
    print(found.round(1).to_string())
    for name, own in found.iterrows():
        report(f"{name}: over the best logistic regression", own.sidelight / own.iloc[1:].max(), ">= 1")


def latency(_: range) -> None:
    """From a key's press until the next row has been drawn, while the model refits on all cores."""
    rows = table("tables/lending_rate").sample(MANY_ROWS, replace=True, random_state=0)
    keys = np.where(rows.label > rows.label.median(), "2", "1")
    rows = rows.filter(regex="^[xc]_")
    times = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        with start(folder, rows, "--side c_* --classes low,high") as sitting:
            print(f"The address came after {time.perf_counter() - began:.1f} s.")
            page.goto(sitting.url)
            page.wait_for_selector("#row[aria-busy=false]")
            for _ in range(200):
                row = int(page.get_attribute("#row", "data-row") or 0) - 1
                times.append(page.evaluate(TIMED_PRESS, keys[row]))
                time.sleep(0.3)
    details = f"median {np.median(times):.0f}, worst {max(times):.0f}"
    report("milliseconds to the next row, 99 times in 100", np.quantile(times, 0.99), "<= 100", details)


TIMED_PRESS = """key => new Promise(done => {
    const began = performance.now();
    const drawn = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
    new MutationObserver((_, observer) => { observer.disconnect(); drawn(); })
        .observe(document.getElementById("row"), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


if __name__ == "__main__":
    run_part([loop, suspects, latency], __doc__)
