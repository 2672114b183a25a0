"""Do several columns of tasks beat one, and one-hot columns in a linear model?

    python benchmarks/groupings.py [--draws 3] [--only nested crossed]

Each world adds an effect for each level to a linear rule. Two thirds of its tasks have labels. A score is the
root mean squared error against the truth, or for classes the log loss, on the tasks that have none.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.preprocessing import OneHotEncoder

import sidelight as sl

WORLDS = ("nested", "confounded", "slopes", "curved", "no-effect", "crossed", "classes")


def draw(world: str, rng: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the inputs, the columns of the task, one id for each task, and the truth."""
    ids = np.repeat(np.arange(120), 10)
    X = rng.normal(size=(len(ids), 3))
    own_effect = rng.normal(0, 0.5, 120)[ids]
    if world == "crossed":
        pair = rng.permutation(20 * 12)[ids]
        task = pd.DataFrame({"store": pair // 12, "brand": pair % 12})
        effect = rng.normal(0, 1.5, 20)[task.store] + rng.normal(0, 1, 12)[task.brand]
        return X, task, ids, X[:, 0] + effect + own_effect
    task = pd.DataFrame({"region": ids % 6, "store": ids})
    effect = rng.normal(0, 0 if world == "no-effect" else 3, 6)[task.region]
    if world == "confounded":
        X[:, 0] += effect / 3
    if world == "slopes":
        effect += rng.normal(0, 1, 6)[task.region] * X[:, 1]
    if world == "curved":
        effect += 2 * np.sin(2 * X[:, 1])
    return X, task, ids, X[:, 0] + effect + own_effect


def scores(world: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X, task, ids, truth = draw(world, rng)
    known, new = ids < 80, ids >= 80
    one_hot = np.c_[X, OneHotEncoder(sparse_output=False).fit_transform(task)]
    found = {}
    if world == "classes":
        y = truth - np.median(truth) > rng.logistic(size=len(X))
        for name, given in (("columns", task), ("one id", ids)):
            model = sl.TaskClassifier(n_jobs=1, random_state=seed).fit(X[known], y[known], task=given[known])
            found[name] = model.predict_proba(X, task=given)[:, 1]
        peer = LogisticRegressionCV(scoring="neg_log_loss").fit(one_hot[known], y[known])
        found["one-hot"] = peer.predict_proba(one_hot)[:, 1]
        return {name: -np.log(np.where(y, p, 1 - p))[new].mean() for name, p in found.items()}
    y = truth + rng.normal(0, 0.3, len(X))
    for name, given in (("columns", task), ("one id", ids)):
        model = sl.TaskRegressor(n_jobs=1, random_state=seed).fit(X[known], y[known], task=given[known])
        found[name] = model.predict(X, task=given)
    found["one-hot"] = RidgeCV(np.logspace(-3, 3, 13)).fit(one_hot[known], y[known]).predict(one_hot)
    return {name: np.sqrt(np.mean((predicted - truth)[new] ** 2)) for name, predicted in found.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=WORLDS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for world in arguments.only:
        means = pd.DataFrame([scores(world, seed) for seed in range(arguments.draws)]).mean()
        print(f"{world:12}", *(f"{name} {mean:.2f}" for name, mean in means.items()), sep="  ", flush=True)
