"""Text: which products' reviews should be labelled, and do star ratings help as side data?

    pip install . pandas
    python examples/clothing_reviews.py ../shared/data/clothing_reviews.csv.gz

Each product is a task, and the label is whether the reviewer recommends it. The model sees only the review
when it predicts: by its n-grams, or through the default pretrained encoder. The score is the mean AUC
over products that had no label, on reviews that took no part in training, so that no rating of a tested
review is ever seen.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import sidelight as sl

REVIEWS, TRAINING_REVIEWS = 100, 60  # of each product


def load(path: Path) -> Any:
    reviews = pd.read_csv(path).sample(frac=1, random_state=0)
    return reviews[reviews.groupby("task").task.transform("size") >= REVIEWS].groupby("task").head(REVIEWS)


def compare(reviews: Any, k: int, seed: int) -> dict[str, float]:
    X = reviews[["text"]]
    task, label, rating = (reviews[name].to_numpy() for name in ("task", "label", "c_rating"))
    train = (reviews.groupby("task").cumcount() < TRAINING_REVIEWS).to_numpy()

    plan = sl.select_tasks(
        X[train], task[train], k, labels_per_task=TRAINING_REVIEWS, pretrained=True, random_state=seed
    )
    chosen = np.isin(task, plan.tasks)
    y, test = np.where(chosen, label, np.nan), ~train & ~chosen

    def mean_auc(probabilities: NDArray[Any]) -> float:
        products = pd.DataFrame({"label": label[test], "score": probabilities[:, 1]}).groupby(task[test])
        return float(np.mean([roc_auc_score(p.label, p.score) for _, p in products if p.label.nunique() > 1]))

    def score(pretrained: bool, side: NDArray[Any] | None) -> float:
        model = sl.TaskClassifier(pretrained=pretrained, random_state=seed)
        model.fit(X[train], y[train], task=task[train], side=side)
        return mean_auc(model.predict_proba(X[test], task=task[test]))

    return {
        "n-grams": score(False, None),
        "n-grams, with ratings": score(False, rating[train]),
        "pretrained": score(True, None),
        "pretrained, with ratings": score(True, rating[train]),
    }


def check_assessment(reviews: Any, k: int, seed: int) -> dict[str, float]:
    """The AUC that `assess` shows from two thirds of the products, beside the AUC on all the others."""
    X = reviews[["text"]]
    task, label, rating = (reviews[name].to_numpy() for name in ("task", "label", "c_rating"))
    products = np.random.default_rng(seed).permutation(np.unique(task))
    seen = np.isin(task, products[: 2 * len(products) // 3])
    y = np.where(np.isin(task, products[:k]), label, np.nan)
    model = sl.TaskClassifier(pretrained=True, random_state=seed)
    found = sl.assess(model, X[seen], y[seen], task=task[seen], side=rating[seen], details=False)
    shown, (low, high) = (found.comparisons[0][name] for name in ("familiar_score", "familiar_interval"))
    chances = found.model.predict_proba(X[~seen], task=task[~seen], new_tasks="adapt")
    fresh = roc_auc_score(label[~seen], chances[:, 1])
    return {"shown": shown, "from": low, "to": high, "on fresh products": fresh}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("-k", type=int, default=3, help="products to label")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--assess", action="store_true", help="hold assess against fresh products instead")
    arguments = parser.parse_args()
    reviews = load(arguments.table)
    trial = check_assessment if arguments.assess else compare
    results = pd.DataFrame([trial(reviews, arguments.k, seed) for seed in range(arguments.draws)])
    print((results if arguments.assess else results.agg(["mean", "min", "max"]).T).round(3))
