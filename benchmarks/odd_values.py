"""What far values and far labels cost when they are errors, and what they give when they are true.

    python benchmarks/odd_values.py

To weigh a default, change `BELIEVED_COLUMNS` in `features/odd_values.rs`,
or `PEER_POWER` in `fit/odd_labels/verdict.rs`.
"""

import warnings

import numpy as np

import sidelight as sl

DRAWS = 10
COLUMNS = 10


def inputs_score(columns: int, are_true: bool, seed: int) -> float:
    """R² with 100 labels, where 2% of the cells of some columns lie 40 to 80 standard deviations out."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, COLUMNS))
    is_far = (rng.random(X.shape) < 0.02) & (np.arange(COLUMNS) < columns)
    y = np.where(is_far & are_true, 5, X).sum(axis=1) + rng.normal(size=3000)
    X = np.where(is_far, rng.uniform(40, 80, X.shape), X)
    labels = np.where(np.arange(1000) < 100, y[:1000], np.nan)
    return sl.SideRegressor(n_jobs=1).fit(X[:1000], labels).score(X[1000:], y[1000:])


def believed_share(count: int, factor: float, seed: int) -> float:
    """The share of their excess that is predicted, if `count` of 1,000 labels are `factor` times larger."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 3))
    usual = 100 + 10 * X[:, 0] + 5 * rng.normal(size=1000)
    y = np.where(np.arange(1000) < count, factor * usual, usual)
    found = sl.SideRegressor("none", encoder="linear").fit(X, y).predict(X)
    return float((found.sum() - usual.sum()) / (y.sum() - usual.sum()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for columns in [0, 1, 2, 4, 10]:
        errors, true = (
            np.mean([inputs_score(columns, are_true, seed) for seed in range(DRAWS)])
            for are_true in (False, True)
        )
        print(f"far values in {columns} columns: R² {errors:.3f} as errors, {true:.3f} as true values")
    for factor in [10, 100, 1000]:
        for count in [1, 3, 10, 40]:
            share = np.mean([believed_share(count, factor, seed) for seed in range(DRAWS)])
            print(f"{count} labels that are {factor} times the usual: {abs(share):.0%} believed")
