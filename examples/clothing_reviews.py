"""Text: which products' reviews should be labelled, and do star ratings help as side data?

    pip install ".[torch]" transformers pandas
    python examples/clothing_reviews.py ../shared/data/clothing_reviews.csv.gz

Each product is a task, and the label is whether the reviewer recommends it. The model sees only the review
when it predicts: as raw text, or as a pretrained sentence encoder's embedding. The score is the mean AUC
over products that had no label, on reviews that took no part in training, so that no rating of a tested
review is ever seen.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

import sidelight as sl

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVIEWS, TRAINING_REVIEWS = 100, 60  # of each product


def embed(texts: list[str]) -> NDArray[np.float32]:
    """The mean of each text's token vectors, at unit length, as the model was trained to be used."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()
    vectors = np.empty((len(texts), model.config.hidden_size), np.float32)
    by_length = np.argsort([len(text) for text in texts])
    for rows in np.array_split(by_length, max(1, len(texts) // 32)):
        tokens = tokenizer([texts[row] for row in rows], padding=True, truncation=True, return_tensors="pt")
        with torch.no_grad():
            summed = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(summed).numpy()
    return vectors


def load(path: Path, cache: Path | None) -> tuple[Any, NDArray[np.float32]]:
    reviews = pd.read_csv(path).sample(frac=1, random_state=0)
    reviews = reviews[reviews.groupby("task").task.transform("size") >= REVIEWS].groupby("task").head(REVIEWS)
    if cache is not None and cache.exists():
        return reviews, np.load(cache)
    vectors = embed(reviews.text.tolist())
    if cache is not None:
        np.save(cache, vectors)
    return reviews, vectors


def compare(reviews: Any, X: NDArray[np.float32], k: int, seed: int) -> dict[str, float]:
    task, label, rating = (reviews[name].to_numpy() for name in ("task", "label", "c_rating"))
    train = (reviews.groupby("task").cumcount() < TRAINING_REVIEWS).to_numpy()

    plan = sl.select_tasks(X[train], task[train], k, labels_per_task=TRAINING_REVIEWS, random_state=seed)
    chosen = np.isin(task, plan.tasks)
    y, test = np.where(chosen, label, np.nan), ~train & ~chosen

    def mean_auc(probabilities: NDArray[Any]) -> float:
        products = pd.DataFrame({"label": label[test], "score": probabilities[:, 1]}).groupby(task[test])
        return float(np.mean([roc_auc_score(p.label, p.score) for _, p in products if p.label.nunique() > 1]))

    def sidelight(inputs: Any, transfer: str, side: NDArray[Any] | None) -> float:
        model = sl.TaskClassifier(transfer=transfer, random_state=seed)
        model.fit(inputs[train], y[train], task=task[train], side=side)
        return mean_auc(model.predict_proba(inputs[test], task=task[test]))

    pooled = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    pooled.fit(X[train & chosen], label[train & chosen])
    return {
        "embeddings: pooled logistic regression": mean_auc(pooled.predict_proba(X[test])),
        "embeddings: Sidelight, pooled": sidelight(X, "pooled", None),
        "embeddings: Sidelight, tasks": sidelight(X, "auto", None),
        "embeddings: Sidelight, tasks and ratings": sidelight(X, "auto", rating[train]),
        "raw text: Sidelight, tasks": sidelight(reviews[["text"]], "auto", None),
        "raw text: Sidelight, tasks and ratings": sidelight(reviews[["text"]], "auto", rating[train]),
    }


def check_assessment(reviews: Any, X: NDArray[np.float32], k: int, seed: int) -> dict[str, float]:
    """The AUC that `assess` shows from two thirds of the products, beside the AUC on all the others."""
    task, label, rating = (reviews[name].to_numpy() for name in ("task", "label", "c_rating"))
    products = np.random.default_rng(seed).permutation(np.unique(task))
    seen = np.isin(task, products[: 2 * len(products) // 3])
    y = np.where(np.isin(task, products[:k]), label, np.nan)
    model = sl.TaskClassifier(random_state=seed)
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
    parser.add_argument("--cache", type=Path, help="a .npy file that keeps the embeddings between runs")
    parser.add_argument("--assess", action="store_true", help="hold assess against fresh products instead")
    arguments = parser.parse_args()
    data = load(arguments.table, arguments.cache)
    trial = check_assessment if arguments.assess else compare
    results = pd.DataFrame([trial(*data, arguments.k, seed) for seed in range(arguments.draws)])
    print((results if arguments.assess else results.agg(["mean", "min", "max"]).T).round(3))
